#pragma once

#include <atomic>
#include <thread>
#include <vector>

#include "core/job.hpp"

namespace nearkin {

// Threads that stay together for many steps of a few microseconds each, too short to sleep between.
// Each member gets the same share of every step, so its data stay in its cache. No step waits for
// a member that has not turned up: the leader does that share too.
class Team {
 public:
  // Calls lead(team) on this thread.
  template <class Lead>
  static void run(Job& job, int size, const Lead& lead) {
    Team team(size);
    const auto leader = std::this_thread::get_id();
    std::atomic<int> members = 1;
    job.share(size, [&](Job::Tasks&) {
      if (std::this_thread::get_id() != leader) return team.serve(members++);
      const Dismissal dismissal{team};
      lead(team);
    });
  }

  // Calls body(member) for the first `size` members, and returns when all are done. `body` must not
  // throw.
  template <class Body>
  void each(int size, const Body& body) {
    for (int member = 1; member < size; ++member) {
      seats_[member].body = &body;
      seats_[member].call = [](const void* b, int m) { (*static_cast<const Body*>(b))(m); };
      seats_[member].state.store(kOffered, std::memory_order_release);
    }
    body(0);
    for (int member = 1; member < size; ++member) take(member);
    for (int member = 1; member < size; ++member) {
      spin_until([&] { return seats_[member].state.load(std::memory_order_acquire) == kIdle; });
    }
  }

 private:
  enum State { kIdle, kOffered, kTaken };

  struct alignas(128) Seat {
    std::atomic<State> state = kIdle;
    void (*call)(const void* body, int member) = nullptr;
    const void* body = nullptr;
  };

  struct Dismissal {
    Team& team;
    ~Dismissal() { team.dismissed_ = true; }
  };

  explicit Team(int size) : seats_(size) {}

  template <class Condition>
  static void spin_until(const Condition& condition) {
    // After some microseconds, the thread that is awaited may be waiting for this CPU.
    for (int spins = 0; !condition(); ++spins) {
      if (spins > 20'000) std::this_thread::yield();
    }
  }

  void take(int member) {
    Seat& seat = seats_[member];
    State offered = kOffered;
    if (!seat.state.compare_exchange_strong(offered, kTaken, std::memory_order_acquire)) return;
    seat.call(seat.body, member);
    seat.state.store(kIdle, std::memory_order_release);
  }

  void serve(int member) {
    while (!dismissed_) {
      spin_until([&] { return seats_[member].state == kOffered || dismissed_; });
      take(member);
    }
  }

  std::vector<Seat> seats_;
  std::atomic<bool> dismissed_ = false;
};

}  // namespace nearkin
