#include "shim/own_api.h"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <tuple>
#include <utility>

#include "shim/backend.h"
#include "shim/divert.h"
#include "shim/observer.h"

namespace allocswap::shim {
namespace {

// A shape is what the function does, and then its leading arguments. It Allocates, Resizes, Frees, copies
// Text, allocates Into a pointer, or answers a Question. An argument is a block, a count, a size, or neither.
struct Group {
  std::string_view shape, names;
};

constexpr std::array<Group, 15> kGroups{{
    {"As",
     "mallocx tc_malloc tc_malloc_skip_new_handler tc_valloc tc_pvalloc tc_new tc_new_nothrow tc_new_aligned "
     "tc_new_aligned_nothrow tc_newarray tc_newarray_nothrow tc_newarray_aligned tc_newarray_aligned_nothrow "
     "mi_malloc mi_malloc_small mi_malloc_aligned mi_malloc_aligned_at mi_zalloc mi_zalloc_small "
     "mi_zalloc_aligned mi_zalloc_aligned_at mi_valloc mi_pvalloc mi_new mi_new_nothrow mi_new_aligned "
     "mi_new_aligned_nothrow"},
    {"A-s",
     "tc_memalign mi_memalign mi_aligned_alloc mi_heap_malloc mi_heap_malloc_small mi_heap_malloc_aligned "
     "mi_heap_malloc_aligned_at mi_heap_zalloc mi_heap_zalloc_aligned mi_heap_zalloc_aligned_at "
     "mi_heap_alloc_new"},
    {"Acs", "tc_calloc mi_calloc mi_calloc_aligned mi_calloc_aligned_at mi_mallocn mi_new_n"},
    {"A-cs",
     "mi_heap_calloc mi_heap_calloc_aligned mi_heap_calloc_aligned_at mi_heap_mallocn mi_heap_alloc_new_n"},
    {"I--s", "tc_posix_memalign mi_posix_memalign"},
    {"T", "mi_strdup mi_strndup mi_heap_strdup mi_heap_strndup"},
    {"Rbs",
     "rallocx tc_realloc mi_realloc mi_realloc_aligned mi_realloc_aligned_at mi_reallocf mi_rezalloc "
     "mi_rezalloc_aligned mi_rezalloc_aligned_at mi_new_realloc"},
    {"Rbcs",
     "mi_reallocn mi_reallocarray mi_recalloc mi_recalloc_aligned mi_recalloc_aligned_at "
     "mi_aligned_recalloc mi_aligned_offset_recalloc mi_new_reallocn"},
    {"R-bs",
     "mi_heap_realloc mi_heap_realloc_aligned mi_heap_realloc_aligned_at mi_heap_reallocf mi_heap_rezalloc "
     "mi_heap_rezalloc_aligned mi_heap_rezalloc_aligned_at"},
    {"R-bcs", "mi_heap_reallocn mi_heap_recalloc mi_heap_recalloc_aligned mi_heap_recalloc_aligned_at"},
    {"Fb",
     "dallocx tc_free tc_cfree tc_delete tc_delete_nothrow tc_delete_aligned tc_delete_aligned_nothrow "
     "tc_deletearray tc_deletearray_nothrow tc_deletearray_aligned tc_deletearray_aligned_nothrow mi_free "
     "mi_cfree mi_free_aligned"},
    {"Fbs",
     "sdallocx tc_free_sized tc_delete_sized tc_delete_sized_aligned tc_deletearray_sized "
     "tc_deletearray_sized_aligned mi_free_size mi_free_size_aligned"},
    {"Fb-s", "tc_free_aligned_sized"},
    {"Qs", "nallocx tc_nallocx mi_good_size"},
    {"Q-s", "xallocx"},
}};

struct OwnFunction {
  std::array<char, 31> name;
  char action;
  int8_t block, count, size;  // Which argument it is, or -1.
};

template <typename Visitor>
constexpr void visit_own_functions(Visitor visit) {
  for (auto [shape, names] : kGroups) {
    while (!names.empty()) {
      const size_t length = std::min(names.find(' '), names.size());
      const std::string_view arguments = shape.substr(1);
      OwnFunction function{{},
                           shape[0],
                           static_cast<int8_t>(arguments.find('b')),
                           static_cast<int8_t>(arguments.find('c')),
                           static_cast<int8_t>(arguments.find('s'))};
      std::copy_n(names.begin(), length, function.name.begin());
      visit(function);
      names.remove_prefix(std::min(length + 1, names.size()));
    }
  }
}

constexpr auto kOwnFunctions = [] {
  constexpr size_t kCount = [] {
    size_t count = 0;
    visit_own_functions([&](const OwnFunction&) { ++count; });
    return count;
  }();
  std::array<OwnFunction, kCount> functions{};
  visit_own_functions(
      [next = functions.begin()](const OwnFunction& function) mutable { *next++ = function; });
  return functions;
}();

// No function of theirs has more arguments, or any that is not an integer or a pointer.
using Word = uintptr_t;
using AnyFunction = void*(Word, Word, Word, Word, Word, Word);
constinit std::array<AnyFunction*, kOwnFunctions.size()> originals{};

[[gnu::noinline]] void* call_observed(size_t index, std::array<Word, 6> words) {
  const OwnFunction& function = kOwnFunctions[index];
  void* block = function.block >= 0 ? reinterpret_cast<void*>(words[function.block]) : nullptr;
  size_t size = function.size >= 0 ? words[function.size] : 0;
  if (function.count >= 0 && __builtin_mul_overflow(size, words[function.count], &size)) size = SIZE_MAX;
  const bool frees = function.action == 'F' || (function.action == 'R' && size == 0 && block != nullptr);
  if (backend.rounds_tiny_blocks && function.size >= 0 && round_tiny(size) != size &&
      !(frees && function.action == 'R')) {
    words[function.size] = round_tiny(size);
    if (function.count >= 0) words[function.count] = 1;
  }
  const auto call = [&] { return std::apply(originals[index], words); };
  if (frees) {
    Observer::release(function.action == 'F' ? recording::kFree : recording::kReallocFree, block,
                      [](void*) {});
    void* result = call();
    return function.action == 'F' ? result : Observer::allocated(recording::kRealloc, result, 0);
  }
  if (block != nullptr) {
    Observer::Resize observed(block, size);
    return observed.finish(recording::kRealloc, call());
  }
  void* result = call();
  switch (function.action) {
    case 'Q':
      return result;
    case 'I':
      if (static_cast<int>(reinterpret_cast<Word>(result)) == 0)
        Observer::allocated(recording::kPosixMemalign, *reinterpret_cast<void**>(words[0]), size);
      return result;
    case 'T':
      size = result != nullptr ? std::strlen(static_cast<char*>(result)) + 1 : 0;
      return Observer::allocated(recording::kMalloc, result, size);
    default:
      return Observer::allocated(function.action == 'R' ? recording::kRealloc
                                 : function.count >= 0  ? recording::kCalloc
                                                        : recording::kMalloc,
                                 result, size);
  }
}

template <size_t Index>
void* stand_in(Word first, Word second, Word third, Word fourth, Word fifth, Word sixth) {
  return call_observed(Index, {first, second, third, fourth, fifth, sixth});
}

template <size_t... Indexes>
constexpr std::array<AnyFunction*, sizeof...(Indexes)> list_stand_ins(
    std::index_sequence<Indexes...> /*all*/) {
  return {stand_in<Indexes>...};
}
constexpr auto kStandIns = list_stand_ins(std::make_index_sequence<kOwnFunctions.size()>());

// Binds those of the object's calls that lead into the allocator, or will. The allocator's calls to itself
// go to the originals, or they would count twice.
void rebind_own_api(const LoadedObject& object, const LoadedObject& allocator) {
  const bool is_allocator = object.start() == allocator.start();
  object.visit_slots([&](void*& slot, const char* name) {
    if (!allocator.contains(slot)) return;
    for (size_t index = 0; index < originals.size(); ++index) {
      if (originals[index] != nullptr && std::strcmp(name, kOwnFunctions[index].name.data()) == 0)
        rebind(object, slot, reinterpret_cast<void*>(is_allocator ? originals[index] : kStandIns[index]));
    }
  });
}

}  // namespace

void divert_own_api() {
  const LoadedObject allocator = backend_object();
  if (allocator.is_libc() || backend.program_has_malloc) return;
  const Writable writable(allocator, allocator.symbol_table());
  for (size_t index = 0; writable && index < originals.size(); ++index) {
    originals[index] = reinterpret_cast<AnyFunction*>(allocator.find(kOwnFunctions[index].name.data()));
    allocator.redefine(kOwnFunctions[index].name.data(), reinterpret_cast<void*>(kStandIns[index]));
  }
  visit_objects([&](const LoadedObject& object) { return rebind_own_api(object, allocator), false; });
}

}  // namespace allocswap::shim
