#include "launcher/run/rested_machine.h"

#include <sched.h>
#include <sys/mman.h>

#include <map>
#include <thread>

#include <re2/re2.h>

#include "launcher/system/huge_page_mode.h"
#include "launcher/system/interruption.h"
#include "processor/processor.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// The bytes that each processor keeps at hand, of those that were freed on it.
std::map<int, size_t> free_bytes_by_processor() {
  const std::string zones = read_file("/proc/zoneinfo").value_or("");
  const RE2 list(R"(cpu: (\d+)\s+count: +(\d+))");
  std::map<int, size_t> bytes;
  re2::StringPiece text(zones);
  for (int cpu = 0, pages = 0; RE2::FindAndConsume(&text, list, &cpu, &pages);)
    bytes[cpu] += pages * processor::page_size();
  return bytes;
}

}  // namespace

RestedMachine::RestedMachine(double seconds, double most_bytes) {
  for (const double end = now() + seconds; now() < end; throw_if_interrupted())
    std::this_thread::sleep_for(std::chrono::duration<double>(std::min(end - now(), 0.1)));
  if (seconds > 0 && most_bytes > 0 && kernel_returns_free_huge_pages())
    hold_warm_pages(static_cast<size_t>(most_bytes));
}

RestedMachine::~RestedMachine() {
  if (held_ != nullptr) munmap(held_, size_);
}

// Most free memory goes to the host within seconds. But each processor's own list of huge pages, and a few
// lone ones, stay for far longer, and are handed out first. Our earlier rounds filled those lists, so we
// empty them.
void RestedMachine::hold_warm_pages(size_t most_bytes) {
  constexpr size_t kLonePages = 64;
  const size_t page = processor::huge_page_size();
  void* area =
      mmap(nullptr, most_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (area == MAP_FAILED) return;
  held_ = area;
  size_ = most_bytes;
  for (const int advice : {MADV_HUGEPAGE, MADV_DONTFORK}) madvise(held_, size_, advice);
  size_t used = 0;
  const auto take = [&](size_t bytes) {
    for (const size_t end = std::min(used + bytes, size_); used < end; used += page)
      static_cast<volatile char*>(held_)[used] = 1;
  };
  cpu_set_t allowed{};
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  for (const auto& [cpu, bytes] : free_bytes_by_processor()) {
    cpu_set_t one{};
    CPU_SET(cpu, &one);
    if (CPU_ISSET(cpu, &allowed) != 0 && sched_setaffinity(0, sizeof one, &one) == 0) take(bytes);
  }
  sched_setaffinity(0, sizeof allowed, &allowed);
  take(kLonePages * page);
}

}  // namespace allocswap
