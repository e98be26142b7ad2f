// The two places where a scheduler keeps tasks. Their order never depends on an address.
#pragma once

#include <vector>

#include "mock_hsa/scheduler/scheduler.h"

namespace hsareplay::mock {

// A task is in at most one ready set.
class ReadySet {
 public:
  bool empty() const { return tasks_.empty(); }
  std::size_t size() const { return tasks_.size(); }

  const std::vector<Task*>& all() const { return tasks_; }

  void add(Task& task) {
    if (task.readyIndex_ != Task::kNotReady) return;
    task.readyIndex_ = tasks_.size();
    tasks_.push_back(&task);
  }

  void remove(Task& task) {
    if (task.readyIndex_ != Task::kNotReady) take(task.readyIndex_);
  }

  Task& take(std::size_t index) {
    Task& task = *tasks_[index];
    tasks_[index] = tasks_.back();
    tasks_[index]->readyIndex_ = index;
    tasks_.pop_back();
    task.readyIndex_ = Task::kNotReady;
    return task;
  }

 private:
  std::vector<Task*> tasks_;
};

// A task has at most one timer. Equal times fire in the order in which they were set.
class Timers {
 public:
  Nanoseconds earliest() const { return earliest_; }
  bool haveWork() const { return work_ > 0; }
  bool earliestIsWork() const { return !byTime_.empty() && byTime_.begin()->second->timerIsWork_; }
  Nanoseconds earliestWork() const {
    for (const auto& [time, task] : byTime_) {
      if (task->timerIsWork_) return time;
    }
    return kForever;
  }

  void set(Task& task, Nanoseconds time, TimerKind kind) {
    clear(task);
    if (task.spareNode_) {
      task.spareNode_.key() = time;
      task.timer_ = byTime_.insert(std::move(task.spareNode_));
    } else {
      task.timer_ = byTime_.emplace(time, &task);
    }
    task.hasTimer_ = true;
    task.timerIsWork_ = kind == TimerKind::Work;
    work_ += task.timerIsWork_ ? 1 : 0;
    earliest_ = byTime_.begin()->first;
  }

  void clear(Task& task) {
    if (!task.hasTimer_) return;
    task.spareNode_ = byTime_.extract(task.timer_);
    task.hasTimer_ = false;
    work_ -= task.timerIsWork_ ? 1 : 0;
    earliest_ = byTime_.empty() ? kForever : byTime_.begin()->first;
  }

  // Null if none is due.
  Task* takeDue(Nanoseconds now) {
    if (earliest_ > now) return nullptr;
    Task* task = byTime_.begin()->second;
    clear(*task);
    return task;
  }

 private:
  Task::TimerMap byTime_;
  Nanoseconds earliest_ = kForever;
  std::size_t work_ = 0;
};

}  // namespace hsareplay::mock
