//! An SNTP client (RFC 4330). It asks the servers in the settings, or else those that DHCP names.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, ensure};
use jiff::{SignedDuration, Timestamp};
use tokio::net::UdpSocket;
use tokio::sync::watch;
use tokio::time::timeout;

use super::{Machine, clock};

const SHORTEST_PAUSE: Duration = Duration::from_secs(16);
const LONGEST_PAUSE: Duration = Duration::from_secs(1024);
const PATIENCE: Duration = Duration::from_secs(5);
/// A clock that is nearer than this is left alone.
const TOLERANCE: SignedDuration = SignedDuration::from_millis(128);
/// So many rounds in a row may fail before it is worth a line on the console.
const QUIET_FAILURES: u32 = 1;

/// Never ends. `offered` changes whenever a card gets an address.
pub async fn keep_time(
    machine: &Machine,
    baked: Timestamp,
    mut offered: watch::Receiver<Vec<Ipv4Addr>>,
) {
    let _ = offered.changed().await;
    let (mut pause, mut failures) = (SHORTEST_PAUSE, 0);
    loop {
        let by_dhcp = Vec::from_iter(offered.borrow_and_update().iter().map(Ipv4Addr::to_string));
        let servers = crate::settings::current().ntp.clone().unwrap_or(by_dhcp);
        let mut outcome = Ok(false);
        for server in &servers {
            let followed = follow(machine, server, baked).await;
            outcome = followed.with_context(|| format!("no time from {server}"));
            if outcome.is_ok() {
                break;
            }
        }
        failures = if outcome.is_ok() { 0 } else { failures + 1 };
        match outcome {
            Ok(true) => pause = SHORTEST_PAUSE,
            Ok(false) => machine.console.mended("ntp"),
            Err(error) if failures == QUIET_FAILURES + 1 => {
                machine.console.trouble("ntp", format!("{error:#}"));
            }
            Err(_) => {}
        }
        let _ = timeout(pause, offered.changed()).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Says whether the clock had to be moved.
async fn follow(machine: &Machine, server: &str, baked: Timestamp) -> anyhow::Result<bool> {
    let answer = timeout(PATIENCE, ask(server)).await;
    let offset = answer.ok().context("it does not answer")??;
    let time = Timestamp::now().checked_add(offset)?;
    // The machine that baked the image may have been a little ahead.
    ensure!(
        baked.duration_since(time) < SignedDuration::from_hours(24),
        "it says {time:.0}, which is before this image was made"
    );
    let is_off = offset.abs() > TOLERANCE;
    if is_off {
        clock::set(machine, time)?;
        clock::save(machine);
    }
    clock::vouch_for(machine, server, offset);
    Ok(is_off)
}

/// How far the server's clock is ahead of ours.
async fn ask(server: &str) -> anyhow::Result<SignedDuration> {
    let found = tokio::net::lookup_host((server, 123)).await?;
    let address = found.into_iter().find(|address| address.is_ipv4());
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).await?;
    (socket.connect(address.context("it has no IPv4 address")?)).await?;
    // Version 4, from a client. The server repeats our last field, so a random one proves that
    // the answer is to this question.
    let mut request = [0; 48];
    request[0] = 4 << 3 | 3;
    getrandom::fill(&mut request[40..])?;
    let sent = Timestamp::now();
    socket.send(&request).await?;
    let mut reply = [0; 48];
    while socket.recv(&mut reply).await? < reply.len() || reply[24..32] != request[40..] {}
    offset(&reply, sent, Timestamp::now())
}

fn offset(reply: &[u8; 48], sent: Timestamp, back: Timestamp) -> anyhow::Result<SignedDuration> {
    let (alarm, mode, stratum) = (reply[0] >> 6 == 3, reply[0] & 7, reply[1]);
    let [.., arrived, left] = *reply.as_chunks::<8>().0 else {
        anyhow::bail!("its answer is short");
    };
    ensure!(
        mode == 4 && !alarm && (1..16).contains(&stratum) && left != [0; 8],
        "it does not know the time itself, or will not tell"
    );
    Ok((time(arrived)?.duration_since(sent) + time(left)?.duration_since(back)) / 2)
}

/// Seconds since 1900 wrap around in 2036, so they are read as a time from 1970 to 2106.
fn time(field: [u8; 8]) -> Result<Timestamp, jiff::Error> {
    const UNIX_EPOCH: u32 = 2_208_988_800;
    let bits = u64::from_be_bytes(field);
    let seconds = ((bits >> 32) as u32).wrapping_sub(UNIX_EPOCH);
    let nanoseconds = ((bits & 0xffff_ffff) * 1_000_000_000) >> 32;
    Timestamp::new(seconds.into(), nanoseconds as i32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_offset_allows_for_the_journey_and_for_2036() {
        // The second era starts at 06:28:16. The server held the question for half a second.
        let mut reply = [0; 48];
        reply[..2].copy_from_slice(&[0x24, 2]);
        (reply[35], reply[43], reply[44]) = (10, 10, 0x80);
        let at = |time: &str| format!("2036-02-07T06:28:{time}Z").parse().unwrap();
        let found = offset(&reply, at("00"), at("02.5")).unwrap();
        assert_eq!(found, SignedDuration::from_secs(25));

        for head in [[0xe4, 2], [0x24, 0], [0x24, 16], [0x23, 2]] {
            reply[..2].copy_from_slice(&head);
            assert!(offset(&reply, at("00"), at("01")).is_err(), "{head:?}");
        }
    }
}
