// Strains the thread pool, Job and Team from many callers at once. Shared results are plain
// variables on purpose: ThreadSanitizer then reports any ordering that the classes fail to give.
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <stdexcept>
#include <thread>
#include <vector>

#include "core/job.hpp"
#include "core/team.hpp"

namespace {

using nearkin::Job;
using nearkin::Team;
using std::int64_t;

void require(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "not true: %s\n", claim);
  std::_Exit(1);
}

template <class Call>
bool throws(const Call& call) {
  try {
    call();
  } catch (const std::runtime_error&) {
    return true;
  }
  return false;
}

void every_task_runs_once(int threads) {
  Job job(threads);
  std::vector<int> visits(1000);
  for (const int block : {1, 7, 400}) {
    job.for_blocks(std::ssize(visits), block, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) ++visits[i];
      std::this_thread::yield();
    });
  }
  require(std::count(visits.begin(), visits.end(), 3) == 1000, "every task runs once");
}

void jobs_nest(int threads) {
  Job(threads).for_blocks(3, 1, [&](int64_t, int64_t) { every_task_runs_once(threads); });
}

void an_exception_reaches_the_caller(int threads) {
  const auto fail_late = [](int64_t task, int64_t) {
    std::this_thread::yield();
    if (task >= 50) throw std::runtime_error("task");
  };
  require(throws([&] { Job(threads).for_blocks(1000, 1, fail_late); }), "a task's error is thrown");
}

void the_watcher_stops_an_endless_job(int threads) {
  const auto owner = std::this_thread::get_id();
  Job job(threads, [&](double) {
    require(std::this_thread::get_id() == owner, "the watcher runs on the job's own thread");
    throw std::runtime_error("interrupted");
  });
  const auto endless = [&](int64_t, int64_t) {
    for (;; std::this_thread::yield()) {
      job.advance(1e-9);
      job.checkpoint();
    }
  };
  require(throws([&] { job.for_blocks(2, 1, endless); }), "the watcher's error is thrown");
}

void each_step_of_a_team_sees_the_last(int size) {
  constexpr int kSteps = 100;
  Job job(size);
  std::vector<int> before(size), after(size);
  Team::run(job, size, [&](Team& team) {
    for (int step = 0; step < kSteps; ++step) {
      team.each(size, [&](int member) {
        after[member] = before[(member + 1) % size] + 1;
        if (step % 10 == 0) std::this_thread::yield();
      });
      before.swap(after);
    }
  });
  require(std::reduce(before.begin(), before.end()) == kSteps * size, "no step is lost");
}

void a_failing_leader_dismisses_the_team(int size) {
  Job job(size);
  const auto lead = [&](Team& team) {
    team.each(size, [](int) { std::this_thread::yield(); });
    throw std::runtime_error("leader");
  };
  require(throws([&] { Team::run(job, size, lead); }), "the leader's error is thrown");
}

void strain(int caller) {
  for (int round = 0; round < 10; ++round) {
    const int threads = 1 + (caller + round) % 5;
    every_task_runs_once(threads);
    jobs_nest(threads);
    an_exception_reaches_the_caller(threads);
    the_watcher_stops_an_endless_job(threads);
    each_step_of_a_team_sees_the_last(threads);
    a_failing_leader_dismisses_the_team(threads);
  }
}

}  // namespace

int main() {
  strain(0);  // alone, a caller gets all the helpers that it asks for
  std::vector<std::thread> callers;
  for (int caller = 0; caller < 6; ++caller) callers.emplace_back(strain, caller);
  for (auto& caller : callers) caller.join();
  std::puts("the thread pool, Job and Team passed");
}
