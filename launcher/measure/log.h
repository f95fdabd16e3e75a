// A comparison is its setup and its events. Nothing else has state, and no event is ever changed.
#pragma once

#include "launcher/measure/comparison.h"

namespace allocswap {

class Log {
 public:
  explicit Log(const Setup& setup) : comparison_(setup) {}
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;

  void append(Event event);
  [[nodiscard]] const std::vector<Event>& events() const { return events_; }
  // What the events add up to. Its rows stay in place until the comparison has ended.
  [[nodiscard]] const Comparison& comparison() const { return comparison_; }

 private:
  std::vector<Event> events_;
  Comparison comparison_;
};

}  // namespace allocswap
