//! When to ask again.

use std::time::Duration;

use super::FetchError;

const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];
/// The least pauses, in milliseconds, for a server that says it is busy.
const BUSY_PAUSES: [u64; 4] = [500, 1000, 2000, 4000];
/// How long one transfer waits for such a server in all.
const MAX_BUSY: Duration = Duration::from_secs(60);

/// Repeats a whole transfer when the connection or the server fails, or the server is busy.
pub async fn retried<T, F: Future<Output = Result<T, FetchError>>>(
    attempt: impl Fn() -> F,
) -> Result<T, FetchError> {
    let (mut failures, mut refusals) = (RETRY_PAUSES.into_iter(), BUSY_PAUSES.into_iter());
    let mut left = MAX_BUSY;
    loop {
        let error = match attempt().await {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        let pause = match &error {
            FetchError::Network { .. } => failures.next(),
            FetchError::Busy { retry_after, .. } => refusals.next().and_then(|least| {
                let pause = Duration::from_millis(least).max(retry_after.unwrap_or_default());
                left = left.checked_sub(pause)?;
                Some(pause)
            }),
            _ => None,
        };
        tokio::time::sleep(pause.ok_or(error)?).await;
    }
}
