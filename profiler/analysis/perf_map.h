// The names that Node, Java and Python can write for their generated code, in /tmp/perf-PID.map.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "profiler/recording/snapshot.h"
#include "support/file.h"

namespace allocswap {

class PerfMap {
 public:
  explicit PerfMap(std::string_view text);
  // Null if no function is there.
  [[nodiscard]] const std::string* name_at(uint64_t address) const;

 private:
  struct Function {
    uint64_t end;
    std::string name;
  };
  std::map<uint64_t, Function> functions_;
};

// A process writes its map in its own /tmp, under the pid that it sees. Both can be found only while it runs.
class PerfMaps {
 public:
  void note_writers(const Snapshot& snapshot);
  // Empty unless the process's own user, ours or root alone can have written it, and since the process began.
  // One that we never saw running is taken to be like us, and no older than `started`, in seconds since 1970.
  [[nodiscard]] PerfMap read(int pid, double started) const;

 private:
  struct Writer {
    std::shared_ptr<Descriptor> folder;
    std::string own_pid;
    uid_t user;
    double started;
  };

  std::optional<Writer> look_at(int pid) const;

  std::map<int, Writer> writers_;
};

}  // namespace allocswap
