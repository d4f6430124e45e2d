#include "core/job.hpp"

#include <exception>

#include "core/thread_pool.hpp"

namespace nearkin {
namespace {

// Unwinds the other threads' tasks once one of them has thrown.
struct Stopped {};

}  // namespace

void Job::checkpoint() {
  if (stopping_.load(std::memory_order_relaxed)) throw Stopped{};
  if (!watcher_ || std::this_thread::get_id() != owner_) return;
  if (Clock::now() - last_watched_ < kWatchEvery) return;
  watcher_(std::min(1.0, static_cast<double>(done_.load(std::memory_order_relaxed)) / kWhole));
  last_watched_ = Clock::now();
}

void Job::share(std::int64_t count, int most_threads, const std::function<void(Tasks&)>& worker) {
  if (count <= 0) return;
  Tasks tasks(*this, count);
  const auto threads = static_cast<int>(std::min<std::int64_t>({threads_, most_threads, count}));
  if (threads <= 1) return worker(tasks);

  std::exception_ptr failure;
  const auto guarded = [&](const auto& step) noexcept {
    try {
      step();
    } catch (...) {
      if (!stopping_.exchange(true)) failure = std::current_exception();
    }
  };
  run_on_pool(
      threads, [&] { guarded([&] { worker(tasks); }); }, kWatchEvery,
      [&] { guarded([&] { checkpoint(); }); });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace nearkin
