#pragma once

#include <chrono>
#include <functional>

namespace nearkin {

// Runs `work` on the calling thread, and on up to threads - 1 pooled ones if they come free before
// that call returns. While it waits for them, the caller runs `idle` once every `interval`.
// Neither function may throw. Safe from many threads at once, and in the child of a fork.
void run_on_pool(int threads, const std::function<void()>& work, std::chrono::milliseconds interval,
                 const std::function<void()>& idle);

}  // namespace nearkin
