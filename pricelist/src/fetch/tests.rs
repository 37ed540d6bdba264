use super::*;

#[test]
fn every_call_can_run_in_a_spawned_task() {
    fn spawnable(_: impl Future + Send) {}
    let fetcher = Fetcher::new(BlobCache::new("unused"), Options::default()).unwrap();
    let image = "a.invalid/b".parse().unwrap();
    spawnable(fetcher.index(
        "",
        &signing::Trust::Unsigned,
        &Seen::default(),
        jiff::Timestamp::MIN,
        None,
    ));
    spawnable(fetcher.chart(&Default::default()));
    spawnable(fetcher.tree(""));
    spawnable(async {
        fetcher
            .push_image(&fetcher.image(&image).await?, &image)
            .await
    });
}
