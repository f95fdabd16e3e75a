#include "profiler/capture/interpreter.h"

#include <sys/auxv.h>

#include <cstring>
#include <utility>

#include "profiler/capture/state.h"

namespace allocswap::capture {

constinit std::atomic<const Interpreter*> interpreter{nullptr};
constinit std::array<recording::Cell<uintptr_t>, 2048> readable_pages{};

namespace {

constexpr size_t kMostLetterBytes = 1024;

// The end of a long name says most.
Letters cut_to_fit(Letters letters) {
  const size_t extra = letters.size - std::min(letters.size, kMostLetterBytes);
  return {static_cast<const char*>(letters.start) + extra, letters.size - extra, letters.width};
}

}  // namespace

uint64_t mix_letters(uint64_t hash, Letters letters) {
  const auto* at = static_cast<const unsigned char*>(letters.start);
  uint64_t word = 0;
  size_t left = letters.size;
  for (; left >= sizeof word; left -= sizeof word, at += sizeof word) {
    std::memcpy(&word, at, sizeof word);
    hash = Stack::mix(hash, word);
  }
  for (word = letters.size; left > 0; --left) word = word << 8 | *at++;
  return Stack::mix(hash, word);
}

bool is_readable(uintptr_t address, size_t size) {
  constexpr uintptr_t kPageSize = processor::kSmallestPage;
  if (address < kPageSize || size > 16 * kPageSize || address > UINTPTR_MAX - size) return false;
  for (uintptr_t page = address / kPageSize; page * kPageSize < address + size; ++page) {
    recording::Cell<uintptr_t>& known = readable_pages[page % readable_pages.size()];
    if (known.get() == page) continue;
    if (!is_page_readable(page * kPageSize)) return false;
    known.set(page);
  }
  return true;
}

void forget_readable(AddressRange pages) {
  const uintptr_t first = pages.start / processor::kSmallestPage;
  const uintptr_t count = (pages.end - pages.start) / processor::kSmallestPage;
  for (uintptr_t step = 0; step < std::min<uintptr_t>(count, readable_pages.size()); ++step) {
    recording::Cell<uintptr_t>& known = readable_pages[(first + step) % readable_pages.size()];
    if (known.get() - first < count) known.set(0);
  }
}

MixedStack::MixedStack(const Interpreter& known, Stack& stack)
    : known_(known), stack_(stack), first_(interpreters_frame_from(0)) {}

size_t MixedStack::interpreters_frame_from(size_t level) const {
  while (level < stack_.depth && stack_.module(level) != known_.module) ++level;
  return level;
}

bool MixedStack::has_loaders_frame() const {
  const uintptr_t loader = getauxval(AT_BASE);
  for (size_t level = 0; level < stack_.depth; ++level) {
    if (loader != 0 && module_at(stack_.module(level)).base == loader) return true;
  }
  return false;
}

uint64_t MixedStack::id_of(Letters function, Letters file, uint64_t position) {
  return scramble(mix_letters(mix_letters(scramble(position), function), file)) >> (64 - Stack::kAddressBits);
}

bool MixedStack::is_recorded(uint64_t id) { return process.sites.has_line(id); }

void MixedStack::record(uint64_t id, Letters function, Letters file, int number) {
  function = cut_to_fit(function), file = cut_to_fit(file);
  const auto fill = [&](recording::Line& line) {
    line.frame = recording::kInterpreted | id;
    line.number = number;
    line.function = {static_cast<uint16_t>(function.size), function.width};
    line.file = {static_cast<uint16_t>(file.size), file.width};
    std::memcpy(reinterpret_cast<char*>(&line + 1), function.start, function.size);
    std::memcpy(reinterpret_cast<char*>(&line + 1) + function.size, file.start, file.size);
  };
  if (process.writer.append<recording::Line>(function.size + file.size, ChunkWriter::Priority::kSite, fill) !=
      nullptr)
    process.sites.add_line(id);
}

bool MixedStack::add_entry(uint64_t entry) {
  if (lines_ == stack_.lines.size()) return false;
  stack_.lines[lines_] = lines_ + 1 < stack_.lines.size() ? entry : recording::kCutFrame;
  stack_.line_places[lines_] = std::exchange(called_file_, 0);
  return ++lines_ < stack_.lines.size();
}

uint64_t MixedStack::entry_for(const char* name) {
  return entry_for({name, std::strlen(name)}, {"", 0}, 0, [] { return 0; });
}

void MixedStack::place_lines(uintptr_t stack_address) {
  while (placed_ < lines_) stack_.line_places[placed_++] = stack_address;
}

void MixedStack::pass_through(const void* function) {
  if (dl_find_object object; _dl_find_object(const_cast<void*>(function), &object) == 0 &&
                             object.dlfo_eh_frame != module_at(known_.module).frame_table)
    called_file_ = reinterpret_cast<uintptr_t>(object.dlfo_eh_frame);
}

// From the root inwards, since a function may pass through the interpreter and come back with no line
// between.
void MixedStack::place_by_calls() {
  const auto place = [&](size_t first, size_t end, size_t level) {
    std::fill(stack_.line_places.begin() + first, stack_.line_places.begin() + end,
              stack_.stack_pointers[std::min(level, stack_.depth - 1)]);
  };
  size_t unplaced = lines_, unclaimed = stack_.depth;
  for (size_t line = lines_; line-- > placed_;) {
    const auto* file = reinterpret_cast<const void*>(stack_.line_places[line]);
    size_t level = file != nullptr ? unclaimed : 0;
    while (level > 0 && module_at(stack_.module(level - 1)).frame_table != file) --level;
    if (level == 0) continue;
    place(line, std::exchange(unplaced, line), interpreters_frame_from(level));
    for (unclaimed = level; unclaimed > 0 && stack_.module(unclaimed - 1) != known_.module;) --unclaimed;
  }
  place(placed_, unplaced, first_);
}

void MixedStack::finish() {
  place_by_calls();
  // Code that the interpreter generated may end the walk, and the lines are whole all the same.
  if (known_.is_folded && stack_.depth > 1 && stack_.entries[stack_.depth - 1] == recording::kCutFrame &&
      stack_.module(stack_.depth - 2) == known_.module)
    --stack_.depth;
  auto& merged = stack_.spare_words;
  size_t depth = 0;
  for (size_t line = 0, level = 0;
       (line < lines_ || level < stack_.depth) && depth < recording::kMaxFrames;) {
    const bool is_line = line < lines_ && (level + 1 >= stack_.depth ||
                                           stack_.stack_pointers[level + 1] > stack_.line_places[line]);
    if (is_line) {
      merged[depth++] = stack_.lines[line++];
      if (merged[depth - 1] == recording::kCutFrame) break;
    } else if (const uint16_t module = stack_.module(level++);
               !known_.is_folded || (module != known_.module && module != known_.starter_module)) {
      merged[depth++] = stack_.entries[level - 1];
    }
  }
  if (depth == recording::kMaxFrames) merged[depth - 1] = recording::kCutFrame;
  stack_.depth = depth;
  stack_.hash = 0;
  for (size_t level = 0; level < depth; ++level)
    stack_.hash = Stack::mix(stack_.hash, stack_.entries[level] = merged[level]);
}

void MixedStack::call_it(const char* name, Stack& stack) {
  stack.depth = 1;
  stack.hash = Stack::mix(0, stack.entries[0] = entry_for(name));
}

void add_interpreted_lines(const Interpreter& known, Stack& stack) {
  MixedStack mixed(known, stack);
  size_t first = 0;
  while (first + 1 < stack.depth && stack.module(first) == known.our_module) ++first;
  stack.is_interpreters_call = stack.module(first) == known.module;
  // A file that this thread is running cannot be unloaded meanwhile.
  const bool may_be_beyond =
      stack.entries[stack.depth - 1] == recording::kCutFrame && known.module < kFirstUnloadable;
  if (!(mixed.has_interpreters_frame() || may_be_beyond)) return;
  stack.evidence.is_complete = false;
  if (module_at(known.module).base == known.base) known.add_lines(mixed);
  if (mixed.is_empty() && mixed.has_interpreters_frame() && known.is_folded) mixed.add(known.name_of_itself);
  mixed.finish();
}

}  // namespace allocswap::capture
