// What a recording knows of one running process.
#pragma once

#include <vector>

#include "launcher/memory/regions.h"
#include "launcher/system/process_memory.h"

namespace allocswap {

// It, and then the images that it was forked from.
std::vector<size_t> lineage_of(size_t index, const Snapshot& snapshot);
bool runs_on_glibc(const ProcessSummary& process);
// Gives an owner to what has none yet.
void claim(std::vector<Piece>& pieces, const std::vector<recording::Range>& ranges, size_t process);

struct SampledBlock {
  uint64_t address, size;
  double born;  // Seconds on the monotonic clock, or 0 if unknown.
  float weight;
  uint32_t site;  // The offset of its record.

  [[nodiscard]] double bytes() const { return static_cast<double>(size) * weight; }
};

// False if the process has called exec since.
bool is_image_of(const std::vector<Mapping>& map, const Snapshot::Image& image);
// From the recorder's table, by address. Empty if there are over `most`.
// The table may be changing, so a few may be missing, or freed by now.
std::optional<std::vector<SampledBlock>> read_samples(ProcessMemory& memory, const std::vector<Mapping>& map,
                                                      const Snapshot::Image& image, size_t most);
// Where that table is, by address. It points to every sample.
std::vector<Piece> find_table_of_samples(ProcessMemory& memory, uint64_t address);

}  // namespace allocswap
