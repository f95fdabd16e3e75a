#include "launcher/system/process_memory.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "launcher/system/process_tree.h"
#include "processor/processor.h"
#include "support/quantity.h"

namespace allocswap {

// process_vm_readv would pin the pages, and so copy those that a forked child shares.
ProcessMemory::ProcessMemory(pid_t pid) {
  const std::string folder = folder_in_proc(pid);
  memory_ = open_file(folder + "/mem", O_RDONLY);
  page_map_ = open_file(folder + "/pagemap", O_RDONLY);
}

PageState ProcessMemory::state_at(uint64_t address, uint64_t limit) {
  constexpr uint64_t kMostStates = 512;
  const uint64_t page = address / processor::page_size();
  if (page - first_page_ < states_.size()) return states_[page - first_page_];
  first_page_ = page;
  states_.assign(
      std::min((std::max(limit, address + 1) - 1) / processor::page_size() - page + 1, kMostStates), {});
  // An address that no process can have gives nothing too.
  if (PageState first; pread(page_map_.get(), states_.data(), states_.size() * sizeof first,
                             static_cast<off_t>(page * sizeof first)) == 0 &&
                       pread(page_map_.get(), &first, sizeof first, 0) == 0)
    is_gone_ = true;
  return states_[0];
}

// A short read holds the process's map of addresses only briefly, and stays in the cache.
const ProcessMemory::Stretch& ProcessMemory::load(uint64_t address, uint64_t limit, bool reads_shared) {
  constexpr uint64_t kLongestRead = 128 * kKiB;
  const auto kind_at = [&](uint64_t page) {
    const PageState state = state_at(page, limit);
    if (!state.is_present()) return state.is_swapped() ? Stretch::kSwapped : Stretch::kAbsent;
    return state.is_private() || reads_shared ? Stretch::kRead : Stretch::kAbsent;
  };
  const uint64_t start = address & -processor::page_size();
  stretch_ = {start, start + processor::page_size(), kind_at(start)};
  while (stretch_.end < limit && stretch_.end - start < kLongestRead &&
         kind_at(stretch_.end) == stretch_.kind)
    stretch_.end += processor::page_size();
  if (stretch_.kind != Stretch::kRead) return stretch_;
  words_.resize(std::max(words_.size(), (stretch_.end - start) / sizeof(uint64_t)));
  const ssize_t got = pread(memory_.get(), words_.data(), stretch_.end - start, static_cast<off_t>(start));
  is_gone_ = is_gone_ || got == 0;
  // It may have been unmapped meanwhile.
  if (got < static_cast<ssize_t>(processor::page_size()))
    return stretch_ = {start, start + processor::page_size()};
  return stretch_ = {start, start + got, Stretch::kRead, words_.data()};
}

void ProcessMemory::copy(uint64_t address, void* to, size_t size) {
  std::memset(to, 0, size);
  for (uint64_t done = 0, piece = 0; done < size; done += piece) {
    const Stretch& stretch = around(address + done, address + size);
    piece = std::min(size - done, stretch.end - (address + done));
    if (stretch.words != nullptr)
      std::memcpy(static_cast<char*>(to) + done,
                  stretch.words + (address + done - stretch.start) / sizeof(uint64_t), piece);
  }
}

template <typename Condition>
double ProcessMemory::bytes_where(uint64_t start, uint64_t end, Condition condition) {
  constexpr uint64_t kReadAhead = 256 * kKiB;
  uint64_t bytes = 0;
  for (uint64_t at = start, next = 0; at < end && page_map_ && !is_gone_; at = next) {
    next = std::min(processor::whole_pages(at + 1), end);
    if (condition(state_at(at, end + kReadAhead))) bytes += next - at;
  }
  return static_cast<double>(bytes);
}

double ProcessMemory::resident_bytes(uint64_t start, uint64_t end) {
  return bytes_where(start, end, [](PageState page) { return page.is_present(); });
}

double ProcessMemory::untouched_bytes(uint64_t start, uint64_t end) {
  return bytes_where(start, end, [](PageState page) { return !page.is_present() && !page.is_swapped(); });
}

void ProcessMemory::forget() {
  stretch_ = {};
  states_.clear();
}

}  // namespace allocswap
