#pragma once

#include <algorithm>
#include <chrono>

namespace nearkin {

// Finds, by trying, how many threads run a short repeated step fastest. No formula can: it depends
// on which caches the threads share and on what else runs, and both change as they go.
class Pace {
 public:
  explicit Pace(int most) : most_(most), threads_(most), best_(most) {}

  int threads() const { return threads_; }

  void count_step() {
    if (most_ == 1 || ++steps_ % kStepsAtOnce != 0) return;
    const Clock::time_point now = Clock::now();
    if (now - start_ < kLap) return;
    end_lap((now - start_) / steps_);
    start_ = now, steps_ = 0;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::microseconds kLap{300}, kLongStep{1000};
  static constexpr int kStepsAtOnce = 4, kLongestWait = 256;

  void end_lap(Clock::duration step) {
    if (threads_ != best_) {
      const bool won = step < best_step_;
      wait_ = won ? 4 : std::min(4 * wait_, kLongestWait);
      threads_ = best_ = won ? threads_ : best_;
      grows_ = grows_ == won;
      laps_ = 0;
    } else if (++laps_ >= wait_ && (best_ < most_ || step < kLongStep)) {
      grows_ = best_ == 1 || (grows_ && best_ < most_);
      threads_ = grows_ ? std::min(2 * best_, most_) : best_ / 2;
      best_step_ = step;
    }
  }

  const int most_;
  int threads_, best_;
  bool grows_ = false;
  int steps_ = 0, laps_ = 0, wait_ = 8;  // laps between trials
  Clock::time_point start_ = Clock::now();
  Clock::duration best_step_{};
};

}  // namespace nearkin
