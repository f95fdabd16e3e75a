#include "launcher/census/census.h"

#include <thread>

#include "launcher/system/process_tree.h"
#include "profiler/analysis/runtimes.h"
#include "support/clock.h"
#include "support/quantity.h"

namespace allocswap::census {
namespace {

// A compiler at run time has more code than the few stubs of a library, and ways of its own with pointers.
bool hides_pointers(pid_t pid, const std::vector<Mapping>& map) {
  constexpr uint64_t kLeastOfCompiler = 512 * kKiB;
  constexpr uint32_t kBuildIdOfGo = 4;
  uint64_t generated = 0;
  for (const Mapping& mapping : map) {
    if (!mapping.is_executable) continue;
    const Runtime* runtime = runtime_in(mapping.name);
    if (runtime != nullptr && runtime->hides_pointers) return true;
    if (!mapping.is_file() || mapping.is_shared_memory()) generated += mapping.end - mapping.start;
  }
  const std::optional<ElfFile> program = ElfFile::open(cat("/proc/", pid, "/exe"));
  return generated >= kLeastOfCompiler || (program && !program->note("Go", kBuildIdOfGo).empty());
}

// Such as the rings of io_uring, or a device's queue.
bool is_shared_with_kernel(const Mapping& mapping) {
  return mapping.is_shared && mapping.is_writable && !mapping.is_shared_memory() &&
         (!mapping.is_file() || mapping.name.starts_with("/dev/") || mapping.name.starts_with("/[aio]"));
}

double own_share_of(const std::vector<Mapping>& map) {
  double resident = 0, share = 0;
  for (const Mapping& mapping : map) {
    if (mapping.is_file()) continue;
    resident += mapping.resident;
    share += mapping.share;
  }
  return resident > 0 ? share / resident : 1;
}

}  // namespace

std::optional<Census> Examiner::pass(const Subject& subject, GlobalNames& names) {
  std::this_thread::sleep_for(std::chrono::duration<double>(next_pass_ - now()));
  ProcessMemory memory(subject.pid);
  std::optional<Census> census = Census{.figures = {CensusOfProcess::kRefused}};
  try {
    if (memory.is_open()) census = read(subject, names, memory);
  } catch (const NoRoom&) {
    census->figures.outcome = CensusOfProcess::kNoRoom;
  } catch (const std::bad_alloc&) {
    census->figures.outcome = CensusOfProcess::kNoRoom;
  }
  next_pass_ = now() + kBetweenPasses;
  const bool has_ended = read_process_status(subject.pid).value_or(ProcessStatus{}).resident_bytes == 0;
  if (has_ended || memory.is_gone() || (subject.is_called_off != nullptr && *subject.is_called_off))
    return std::nullopt;
  return census;
}

std::optional<Census> Examiner::read(const Subject& subject, GlobalNames& names, ProcessMemory& memory) {
  // The program may share our limit, and need the rest.
  const double room = std::max(available_memory(), 0.0) / 4;
  std::vector<Mapping> map = read_memory_map_of_thread(subject.pid);
  if (map.empty()) return std::nullopt;
  Census census{.own_share = own_share_of(map)};
  CensusOfProcess::Outcome& outcome = census.figures.outcome;
  outcome = hides_pointers(subject.pid, map)                             ? CensusOfProcess::kHidesPointers
            : std::any_of(map.begin(), map.end(), is_shared_with_kernel) ? CensusOfProcess::kSharesWithKernel
            : subject.leaving_thread() != 0                              ? CensusOfProcess::kExaminedAtExit
                                                                         : CensusOfProcess::kExamined;
  if (subject.image != nullptr) {
    if (!is_image_of(map, *subject.image)) return std::nullopt;
    auto samples =
        read_samples(memory, map, *subject.image, static_cast<size_t>(room / sizeof(SampledBlock)));
    if (!samples) throw NoRoom{};
    census.samples = std::move(*samples);
  }
  Graph graph(map, census.samples.size(), room);
  find_segments(graph, memory, subject, map, census.samples);
  // What was mapped during the walk may hold pointers by now.
  if ((map = read_memory_map_of_thread(subject.pid)).empty()) return std::nullopt;
  const bool sees_pointers = census.figures.is_examined();
  const Threads threads = sees_pointers ? read_threads(subject) : Threads{};
  sweep(graph, memory, subject, map, census.samples, sees_pointers ? &threads : nullptr);
  mark_from_roots(graph);
  if ((census.figures.unread = graph.unread) > 0) outcome = CensusOfProcess::kPartlyUnread;
  if (census.figures.is_examined()) {
    const bool stands_still = subject.leaving_thread() != 0 && threads.ids.size() == 1;
    unreached_ = sort_out_unreached(graph, stands_still ? nullptr : &unreached_, census.samples,
                                    threads.unread_registers);
  }
  tally(census, graph, memory, subject, names);
  return census;
}

}  // namespace allocswap::census
