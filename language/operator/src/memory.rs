//! How much memory the calls of one process may hold together.

/// A pod's limit by default. A run outside the cluster gets the same, so that it fails as the pod would.
const DEFAULT_LIMIT: usize = 512 << 20;
/// What the runtime needs when no call is running.
const RUNTIME: usize = 32 << 20;

/// The container's limit, in cgroups of the second version or the first.
fn container_limit() -> Option<usize> {
    ["memory.max", "memory/memory.limit_in_bytes"]
        .iter()
        .find_map(|file| std::fs::read_to_string(format!("/sys/fs/cgroup/{file}")).ok())
        .and_then(|limit| limit.trim().parse().ok())
}

/// Gives values a third of the room: their sizes are estimates, a built-in holds copies while it
/// works, and the allocator keeps some of what is freed.
pub(crate) fn limit(is_in_pod: bool) {
    let limit = is_in_pod
        .then(container_limit)
        .flatten()
        .unwrap_or(DEFAULT_LIMIT);
    bsl::limit_process_memory(limit.saturating_sub(RUNTIME).max(limit / 2) / 3);
}
