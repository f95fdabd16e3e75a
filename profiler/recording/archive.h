// Keeps a recording from growing with the number of processes that have ended. Beyond the first few, each is
// added to a record that sums those of its program, and its pages are given back.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <tuple>

#include <absl/container/flat_hash_map.h>

#include "profiler/recording/chunks.h"
#include "profiler/recording/recording.h"

namespace allocswap {

class Archive {
 public:
  // Ended processes stay apart, each with its pid, until they take this much.
  static constexpr size_t kBytesKeptApart = 4 << 20;
  // Whether no process has this number any more. `pid_namespace` is as in recording::Process.
  using HasEnded = std::function<bool(int pid, uint64_t pid_namespace)>;

  explicit Archive(const Recording& recording) : recording_(recording) {}

  // True if there may be something to fold in. It costs nothing.
  [[nodiscard]] bool is_due() const;
  void fold_in_ended(const HasEnded& has_ended);

 private:
  struct Image {
    const recording::Process* record;
    std::span<const ChunkView> chunks;
    bool must_stay = false;
  };
  // The processes of one program.
  struct Total {
    uint32_t id = 0, chunks = 0;
    recording::Chunk* chunk = nullptr;
    size_t chunk_size = 0, used = 0;
    recording::Process* process = nullptr;
    recording::Counters* counters = nullptr;
    std::map<std::string, uint32_t> modules;  // By build id and path.
    // By whether they map memory, and their frames.
    absl::flat_hash_map<std::pair<bool, std::vector<recording::Frame>>, recording::Site*> sites;
  };
  using ModuleIds = std::map<uint32_t, uint32_t>;

  std::map<uint32_t, Image> find_images(const std::vector<ChunkView>& chunks,
                                        const HasEnded& has_ended) const;
  bool fold_in(const Image& image);
  Total* total_for(const recording::Process& process);
  uint32_t keep_module(Total& total, const recording::Module& module, std::string_view path);
  void keep_line(Total& total, const recording::Line& line, std::span<const std::byte> letters);
  void add_site(Total& total, const recording::Process& process, const recording::Site& site,
                std::span<const recording::Frame> frames, const ModuleIds& ids);
  // Null if the recording is full.
  template <typename T>
  T* append(Total& total, std::span<const std::byte> extra = {});

  const Recording& recording_;
  uint32_t processes_seen_ = 0;
  size_t bytes_kept_apart_ = 0;
  std::set<uint32_t> settled_;  // Those kept apart, and our own records.
  std::set<recording::Frame> lines_;
  std::map<std::tuple<std::string, std::string, bool>, Total> totals_;
};

}  // namespace allocswap
