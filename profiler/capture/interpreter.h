// Puts the lines that an interpreter is running among the native frames of a stack.
#pragma once

#include <atomic>

#include "profiler/capture/unwinder.h"

namespace allocswap::capture {

struct Letters {
  const void* start = "?";
  size_t size = 1;    // In bytes.
  uint8_t width = 0;  // As in recording::Line.
};

uint64_t mix_letters(uint64_t hash, Letters letters);

class MixedStack;

// Its functions run inside malloc, on any thread, and must neither allocate nor wait.
struct Interpreter {
  // For a stack with no line, and for the pages of its objects. Those are asked for by whoever runs out of
  // room, so their stacks blame nobody.
  const char *name_of_itself = "", *name_of_heap = "";
  size_t heap_step = 0;  // What it maps at a time for them.
  void (*add_lines)(MixedStack& stack) = nullptr;
  // These may be null. The first is true if the objects in these new pages are recorded one by one.
  bool (*follows_objects_in)(uintptr_t pages) = nullptr;
  void (*forget_objects_in)(AddressRange pages) = nullptr;

  uintptr_t base = 0;
  uint16_t module = 0, our_module = 0;
  uint16_t starter_module = 0;  // The program, where all that it does is to start the interpreter.
  bool is_folded = false;       // Its native frames are left out.
};

// Null until one is found.
[[gnu::visibility("hidden")]] extern constinit std::atomic<const Interpreter*> interpreter;

class MixedStack {
 public:
  MixedStack(const Interpreter& known, Stack& stack);

  // Adds the next line outwards. `position` tells the places in one function apart, and `find_number` is
  // called only for a place that is new. False once the stack is full.
  template <typename FindNumber>
  bool add(Letters function, Letters file, uint64_t position, FindNumber find_number) {
    return add_entry(entry_for(function, file, position, find_number));
  }
  // One that is in no file.
  void add(const char* name) { add_entry(entry_for(name)); }
  // The lines that were added since the last call are run by the native frame that has this address.
  void place_lines(uintptr_t stack_address);
  // In place of that: the next line outwards called this native function.
  void pass_through(const void* function);
  void cut() { add_entry(recording::kCutFrame); }
  void finish();
  // Replaces the whole stack.
  static void call_it(const char* name, Stack& stack);

  [[nodiscard]] bool is_empty() const { return lines_ == 0; }
  [[nodiscard]] bool has_interpreters_frame() const { return first_ < stack_.depth; }
  [[nodiscard]] bool has_loaders_frame() const;
  [[nodiscard]] auto& spare_words() { return stack_.spare_words; }
  [[nodiscard]] auto& spare_numbers() { return stack_.spare_numbers; }

 private:
  template <typename FindNumber>
  static uint64_t entry_for(Letters function, Letters file, uint64_t position, FindNumber find_number) {
    const uint64_t id = id_of(function, file, position);
    if (!is_recorded(id)) record(id, function, file, find_number());
    return uint64_t{Stack::kInterpreted} << Stack::kAddressBits | id;
  }
  static uint64_t entry_for(const char* name);
  static uint64_t id_of(Letters function, Letters file, uint64_t position);
  static bool is_recorded(uint64_t id);
  static void record(uint64_t id, Letters function, Letters file, int number);
  bool add_entry(uint64_t entry);
  void place_by_calls();
  [[nodiscard]] size_t interpreters_frame_from(size_t level) const;

  const Interpreter& known_;
  Stack& stack_;
  size_t first_;               // The innermost native frame of the interpreter.
  uintptr_t called_file_ = 0;  // By its table of frames. It is in `line_places` until its line is placed.
  size_t lines_ = 0, placed_ = 0;
};

void add_interpreted_lines(const Interpreter& known, Stack& stack);

// An interpreter's structures may be halfway through a change, so each pointer in them is checked.
[[gnu::visibility("hidden")]] extern constinit std::array<recording::Cell<uintptr_t>, 2048> readable_pages;
bool is_readable(uintptr_t address, size_t size);
void forget_readable(AddressRange pages);

// 0 if it cannot be read.
template <typename T = uintptr_t>
T peek(uintptr_t address) {
  const uintptr_t page = address / processor::kSmallestPage;
  const bool is_known = page != 0 && readable_pages[page % readable_pages.size()].get() == page;
  return address % sizeof(T) == 0 && (is_known || is_readable(address, sizeof(T)))
             ? *reinterpret_cast<const T*>(address)
             : T{};
}

}  // namespace allocswap::capture
