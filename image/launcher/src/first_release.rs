//! The events of an image that the first release baked, which are only lines of its console.

use protocol::Event;
use wording::Message;

/// Those that a launcher acts on or shows. Firmware and the kernel also write to the console.
pub fn event(line: &[u8]) -> Option<Event> {
    let line = String::from_utf8_lossy(line);
    let text = line.split_once("[node ")?.1.split_once("] ")?.1.trim_end();
    let (kind, rest) = text.split_once(": ").unwrap_or((text, ""));
    let (word, words) = (rest.to_owned(), Message::quote(rest));
    let split = |at| {
        rest.split_once(at)
            .map(|(first, second)| (first.to_owned(), second))
    };
    Some(match kind {
        "booting" => Event::Booting { distro: word },
        "address" => split(" on ").map(|(address, card)| Event::Address {
            address,
            card: card.to_owned(),
        })?,
        "CA fingerprint" => Event::Authority { fingerprint: word },
        "administrator" => Event::Administrator { fingerprint: word },
        "version" => Event::Version { slots: words },
        "started" => Event::Started { service: word },
        "the API server is ready" => Event::ApiReady,
        "the node is ready" => Event::NodeReady,
        "the price list has no address, so it gets no updates" => Event::OfflineOnly,
        "waiting" => split(": ").map(|(package, cause)| Event::Waiting {
            package,
            cause: Message::quote(cause),
        })?,
        "bought" => Event::Bought { package: word },
        "removed" => Event::Removed { package: word },
        "everything is ready" => Event::Ready,
        "warning" => Event::Warning { cause: words },
        "failed" => Event::Failed { cause: words },
        "shutting down" => Event::Stopping,
        "stopped cleanly" => Event::Stopped,
        "rebooting" => Event::Rebooting,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    /// It also shows that the console still has the first release's words.
    #[test]
    fn every_line_gives_the_event_that_has_those_words() {
        let console = "booting: assnetes
            address: 10.0.2.15/24 on eth0
            CA fingerprint: sha256:00
            administrator: sha256:01
            version: 1.0.0 in slot a
            started: etcd
            the API server is ready
            the node is ready
            the price list has no address, so it gets no updates
            waiting: coredns: Deployment: 0 of 1 [node 1.0] everything is ready
            bought: coredns
            removed: coredns
            everything is ready
            warning: a: b
            failed: c
            shutting down
            stopped cleanly
            rebooting";
        for text in console.lines().map(str::trim) {
            let line = format!("\x1b[2J[node   12.5] {text}\r\n");
            assert_eq!(super::event(line.as_bytes()).unwrap().to_string(), text);
        }
        assert_eq!(super::event(b"[    1.0] everything is ready"), None);
    }
}
