#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <thread>
#include <utility>

namespace nearkin {

// One call into the core: the threads that it may use, how far it has come, and a way to stop it.
class Job {
 public:
  // Hears the share that is done, on the thread that made the job. It stops the job by throwing.
  using Watcher = std::function<void(double)>;

  // Hands out the numbers of a parallel loop's tasks, each once and in rising order.
  class Tasks {
   public:
    Tasks(Job& job, std::int64_t count) : job_(job), count_(count) {}

    bool next(std::int64_t& task) {
      job_.checkpoint();
      task = next_.fetch_add(1, std::memory_order_relaxed);
      return task < count_;
    }

   private:
    Job& job_;
    const std::int64_t count_;
    std::atomic<std::int64_t> next_ = 0;
  };

  explicit Job(int threads, Watcher watcher = {})
      : threads_(std::max(threads, 1)), watcher_(std::move(watcher)) {}

  int threads() const { return threads_; }

  // Runs `worker` on up to `most_threads` threads, the caller's among them, until `count` tasks are
  // done. A worker sets up its scratch space once and then draws tasks. The first exception wins.
  void share(std::int64_t count, int most_threads, const std::function<void(Tasks&)>& worker);

  void share(std::int64_t count, const std::function<void(Tasks&)>& worker) {
    share(count, threads_, worker);
  }

  // Calls body(begin, end) for [0, size) in blocks of `block`.
  template <class Body>
  void for_blocks(std::int64_t size, std::int64_t block, const Body& body) {
    share(blocks(size, block), [&](Tasks& tasks) {
      for (std::int64_t task; tasks.next(task);) {
        body(task * block, std::min(size, (task + 1) * block));
      }
    });
  }

  static std::int64_t blocks(std::int64_t size, std::int64_t block) {
    return (size + block - 1) / block;
  }

  // Adds to the share that is done.
  void advance(double share) {
    done_.fetch_add(static_cast<std::int64_t>(share * kWhole), std::memory_order_relaxed);
  }

  // Throws if the job is stopping. A task that can run for long calls this as it goes.
  void checkpoint();

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kWatchEvery{50};
  static constexpr double kWhole = 0x1p52;

  const int threads_;
  const Watcher watcher_;
  const std::thread::id owner_ = std::this_thread::get_id();
  Clock::time_point last_watched_ = Clock::now();
  std::atomic<std::int64_t> done_ = 0;
  std::atomic<bool> stopping_ = false;
};

}  // namespace nearkin
