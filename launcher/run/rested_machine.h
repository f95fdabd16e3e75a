// Leaves the machine as a job would find it after idling, for as long as the object lives.
#pragma once

#include <cstddef>

namespace allocswap {

class RestedMachine {
 public:
  // Waits that long, and may throw Interrupted or Suspended. It then holds at most `most_bytes`.
  RestedMachine(double seconds, double most_bytes);
  RestedMachine(const RestedMachine&) = delete;
  RestedMachine& operator=(const RestedMachine&) = delete;
  ~RestedMachine();

 private:
  void hold_warm_pages(size_t most_bytes);

  void* held_ = nullptr;
  size_t size_ = 0;
};

}  // namespace allocswap
