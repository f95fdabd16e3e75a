// Runs variants. The scheduling and the statistics see only this, so tests can simulate the runs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "launcher/measure/events.h"
#include "launcher/run/load_plan.h"
#include "launcher/run/run_result.h"
#include "launcher/system/interruption.h"

namespace allocswap {

// What to learn from a run, beyond its figures. Counting and tracing slow it down.
struct Watch {
  bool calls = false;
  bool side_effects = false;
};

struct Entrant {
  const Variant* variant;
  double expected_seconds;
  double timeout;
  double rest = 0;           // How long the machine is to idle first. That is no part of the run's time.
  bool wants_proof = false;  // Look from outside for who serves malloc, and for huge pages.
};

class Executor {
 public:
  virtual ~Executor() = default;

  // All three may throw Interrupted or Suspended, and then leave nothing running.
  virtual RunResult run_alone(const Entrant& entrant, Watch watch) = 0;
  virtual std::vector<RunResult> run_in_lockstep(const std::vector<Entrant>& entrants) = 0;
  // `on_soak` is called now and then during a soak.
  virtual std::vector<RunResult> run_side_by_side(const std::vector<Entrant>& entrants, const LoadPlan& loads,
                                                  const std::function<void()>& on_soak) = 0;
  // Why the variant cannot take effect, if that is known without running it.
  virtual std::optional<Obstacle> known_obstacle(const Variant& variant) = 0;
  // The backend that its command has without us.
  virtual std::string own_backend(const Variant& variant) = 0;
  virtual void begin_round() = 0;
  // Seconds, without the time that we spent suspended.
  [[nodiscard]] virtual double clock() const = 0;
  virtual void sit_out() = 0;
  [[nodiscard]] virtual double memory_to_spare() const = 0;
  [[nodiscard]] virtual double processors_allowed() const = 0;

  // Does `step` again, from its start, whenever it is cut short by a suspension.
  template <typename Step>
  auto until_not_suspended(Step step) {
    for (;; sit_out()) {
      try {
        return step();
      } catch (const Suspended&) {
      }
    }
  }
};

}  // namespace allocswap
