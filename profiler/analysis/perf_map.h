// The names that Node, Java and Python can write for their generated code, in /tmp/perf-PID.map.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace allocswap {

class PerfMap {
 public:
  // A file from before `started`, in seconds since 1970, is another process's.
  PerfMap(int pid, double started);
  [[nodiscard]] bool empty() const { return functions_.empty(); }
  // Null if no function is there.
  [[nodiscard]] const std::string* name_at(uint64_t address) const;

 private:
  struct Function {
    uint64_t end;
    std::string name;
  };
  std::map<uint64_t, Function> functions_;
};

}  // namespace allocswap
