#include "core/thread_pool.hpp"

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

namespace nearkin {
namespace {

// Waking a sleeping thread can take longer than a small job, and such jobs come in runs, with a
// little Python between them. So a thread watches for this long before it sleeps.
constexpr std::chrono::microseconds kWatch{200};

template <class Condition>
void watch_for(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kWatch;
  while (!condition() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
}

class ThreadPool {
 public:
  void run(int threads, const std::function<void()>& work, std::chrono::milliseconds interval,
           const std::function<void()>& idle) {
    Request request{work};
    std::unique_lock lock(mutex_);
    grow_to(threads - 1);
    queue_.insert(queue_.end(), threads - 1, &request);
    ++requests_;
    lock.unlock();
    for (int helper = 1; helper < threads; ++helper) queued_.notify_one();

    work();

    lock.lock();
    std::erase(queue_, &request);
    lock.unlock();
    watch_for([&] { return request.running == 0; });
    lock.lock();
    while (!finished_.wait_for(lock, interval, [&] { return request.running == 0; })) {
      lock.unlock();
      idle();
      lock.lock();
    }
  }

 private:
  struct Request {
    const std::function<void()>& work;
    std::atomic<int> running = 0;
  };

  void grow_to(int size) {
    try {
      for (; size_ < size; ++size_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      // The process is at its limit of threads. Those that exist can do all the work.
    }
  }

  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    for (;;) {
      if (queue_.empty()) {
        const unsigned seen = requests_;
        lock.unlock();
        watch_for([&] { return requests_ != seen; });
        lock.lock();
      }
      queued_.wait(lock, [&] { return !queue_.empty(); });
      Request& request = *queue_.front();
      queue_.pop_front();
      ++request.running;
      lock.unlock();
      request.work();
      lock.lock();
      if (--request.running == 0) finished_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable queued_;
  std::condition_variable finished_;
  std::deque<Request*> queue_;  // one place for each helper that a request wants
  std::atomic<unsigned> requests_ = 0;
  int size_ = 0;
};

// Never destroyed: its threads outlive main. A forked child has none of those threads and may
// find the mutex locked, so it abandons its parent's pool for an empty one.
ThreadPool* pool = [] {
  pthread_atfork(nullptr, nullptr, [] { pool = new ThreadPool; });
  return new ThreadPool;
}();

}  // namespace

void run_on_pool(int threads, const std::function<void()>& work, std::chrono::milliseconds interval,
                 const std::function<void()>& idle) {
  pool->run(threads, work, interval, idle);
}

}  // namespace nearkin
