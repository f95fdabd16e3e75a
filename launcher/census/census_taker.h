// Decides when each process of a recording has its census. A thread does the work, so that signals are passed
// on meanwhile.
#pragma once

#include <thread>

#include "launcher/census/recorded_census.h"
#include "support/clock.h"

namespace allocswap::census {

class CensusTaker {
 public:
  CensusTaker(Recording& recording, Strings debug_folders);
  CensusTaker(const CensusTaker&) = delete;
  CensusTaker& operator=(const CensusTaker&) = delete;
  ~CensusTaker() { stop(); }

  void start();
  void look(const std::vector<ProcessStatus>& tree, double resident_bytes, bool is_waiting);
  // It calls off a pass that is under way.
  void stop();
  // For a process that runs on after we stop: one more census of what has changed, as far as a second allows.
  void take_last();
  // Whoever moves records must hold it.
  std::mutex& records() { return setting_.records; }

 private:
  struct Tree {
    std::vector<ProcessStatus> processes;
    double resident_bytes = 0;
    bool has_waited = false;
  };
  struct Member {
    RecordedCensus census;
    double last_taken = 0, resident_then = 0;
  };

  void work();
  void see_off_leavers(const Tree& tree);
  // Without `keeps_pace`, one is due whenever it has changed.
  void take_those_due(const Tree& tree, bool keeps_pace);
  void earn_credit(bool has_waited);

  RecordedCensus::Setting setting_;
  std::mutex of_tree_;
  Tree tree_;
  std::thread thread_;
  // The thread's own.
  std::map<uint32_t, Member> members_;  // By the number of the image.
  double started_ = now(), last_earned_ = started_, cpu_spent_ = 0;
  double credit_ = 0.005;  // Seconds of the processor.
  static constexpr double kLeastForByte = 1e-9;
  double seconds_for_byte_ = kLeastForByte;  // Of what is resident, in a census.
};

}  // namespace allocswap::census
