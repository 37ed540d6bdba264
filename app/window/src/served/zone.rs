//! Giving the pod the site's time zone, which on a person's own machine is the system's.
//!
//! `TZ` names a link, and the zone is taken from the name that it points to. That is read again
//! every five minutes, so a change takes up to that long.

use std::path::Path;
use std::time::Duration;

use cluster::Cluster;
use cluster::settings::Settings;

const LOOK_EVERY: Duration = Duration::from_secs(30);

/// Returns after the first look, and goes on in the background.
pub async fn follow(client: kube::Client) {
    let cluster = Cluster::new(client, cluster::WINDOW);
    while let Err(cause) = look(&cluster).await {
        eprintln!("reading the time zone: {cause}");
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let _ = look(&cluster).await;
        }
    });
}

async fn look(cluster: &Cluster) -> Result<(), cluster::ApiError> {
    let zone = Settings::read(cluster).await?.zone();
    let target = Path::new("/usr/share/zoneinfo").join(zone.iana_name().unwrap_or("UTC"));
    if let Some(link) = std::env::var_os("TZ")
        && let Err(cause) = point(link.as_ref(), &target)
    {
        eprintln!("setting the time zone: {cause}");
    }
    Ok(())
}

fn point(link: &Path, target: &Path) -> std::io::Result<()> {
    if link.read_link().is_ok_and(|old| old == target) {
        return Ok(());
    }
    let new = link.with_extension(crate::random_name());
    #[cfg(unix)]
    std::os::unix::fs::symlink(target, &new)?;
    fs_err::rename(new, link)
}
