// Every function through which a program may allocate or free, with what its arguments mean.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "profiler/recording/layout.h"
#include "shim/loader/operator_names.h"

namespace allocswap::shim {

// None has more arguments, or any that is not an integer or a pointer.
using Words = std::array<Word, 6>;
using AnyFunction = void*(Word, Word, Word, Word, Word, Word);

struct Function {
  enum Family : uint8_t {
    kCore,
    kDerived,  // libc builds it on the core functions.
    kOperator,
    kExtension,  // One allocator's.
    kSystem
  };
  enum Action : char {
    kAllocates = 'A',
    kAllocatesInto = 'I',  // The pointer that its first argument leads to.
    kCopiesText = 'T',
    kResizes = 'R',
    kFrees = 'F',
    kAnswers = 'Q',
    kMaps = 'M',
    kUnmaps = 'U',
    kRemaps = 'V',
    kControls = 'P',    // prctl
    kCallsKernel = 'K'  // syscall
  };

  std::array<char, 37> name;
  Family family;
  Action action;
  uint8_t counted_as;
  int8_t block, count, size;  // Which argument it is, or -1.

  [[nodiscard]] constexpr bool is_named(std::string_view text) const { return text == name.data(); }
  [[nodiscard]] void* block_in(const Words& words) const {
    return block >= 0 ? reinterpret_cast<void*>(words[block]) : nullptr;
  }
  // SIZE_MAX if it overflows.
  [[nodiscard]] size_t size_in(const Words& words) const {
    size_t bytes = size >= 0 ? words[size] : 0;
    return count >= 0 && __builtin_mul_overflow(bytes, words[count], &bytes) ? SIZE_MAX : bytes;
  }
  // The new block that a call gave, or null, and its size.
  [[nodiscard, gnu::always_inline]] std::pair<void*, size_t> block_from(void* result,
                                                                        const Words& words) const {
    if (action == kAllocates || action == kResizes) return {result, size_in(words)};
    if (action == kCopiesText && result != nullptr)
      return {result, std::strlen(static_cast<char*>(result)) + 1};
    if (action == kAllocatesInto && static_cast<int>(reinterpret_cast<Word>(result)) == 0)
      return {*reinterpret_cast<void**>(words[0]), size_in(words)};
    return {};
  }
};

// A shape is an action, and then the leading arguments: a block, a count, a size, or none of those.
struct FunctionGroup {
  Function::Family family;
  std::string_view shape;
  uint8_t counted_as;
  std::string_view names;
};

inline constexpr auto kFunctionGroups = [] {
  using enum Function::Family;
  using enum recording::AllocatingFunction;
  using enum recording::FreeingFunction;
  constexpr auto kGroups = std::to_array<FunctionGroup>({
      {kCore, "As", kMalloc, "malloc __libc_malloc"},
      {kCore, "Fb", kFree, "free __libc_free"},
      {kCore, "Acs", kCalloc, "calloc __libc_calloc"},
      {kCore, "Rbs", kRealloc, "realloc __libc_realloc"},
      {kCore, "I--s", kPosixMemalign, "posix_memalign"},
      {kCore, "A-s", kAlignedAlloc, "aligned_alloc"},
      {kCore, "A-s", kMemalign, "memalign __libc_memalign"},
      {kCore, "As", kValloc, "valloc __libc_valloc"},
      {kCore, "As", kPvalloc, "pvalloc __libc_pvalloc"},
      {kDerived, "Rbcs", kReallocarray, "reallocarray"},
      {kDerived, "T", kMalloc, "strdup strndup"},
      {kDerived, "Fb", kFree, "free_sized free_aligned_sized"},

      {kExtension, "As", kMalloc,
       "mallocx tc_malloc tc_malloc_skip_new_handler tc_valloc tc_pvalloc tc_new tc_new_nothrow "
       "tc_new_aligned "
       "tc_new_aligned_nothrow tc_newarray tc_newarray_nothrow tc_newarray_aligned "
       "tc_newarray_aligned_nothrow "
       "mi_malloc mi_malloc_small mi_malloc_aligned mi_malloc_aligned_at mi_zalloc mi_zalloc_small "
       "mi_zalloc_aligned mi_zalloc_aligned_at mi_valloc mi_pvalloc mi_new mi_new_nothrow mi_new_aligned "
       "mi_new_aligned_nothrow mi_umalloc mi_umalloc_aligned mi_umalloc_small mi_uzalloc_aligned "
       "mi_uzalloc_small"},
      {kExtension, "A-s", kMalloc,
       "tc_memalign mi_memalign mi_aligned_alloc mi_heap_malloc mi_heap_malloc_small mi_heap_malloc_aligned "
       "mi_heap_malloc_aligned_at mi_heap_zalloc mi_heap_zalloc_small mi_heap_zalloc_aligned "
       "mi_heap_zalloc_aligned_at mi_heap_alloc_new mi_theap_malloc mi_theap_malloc_small "
       "mi_theap_malloc_aligned mi_theap_zalloc mi_theap_zalloc_small"},
      {kExtension, "Acs", kCalloc,
       "tc_calloc mi_calloc mi_calloc_aligned mi_calloc_aligned_at mi_mallocn mi_new_n mi_ucalloc"},
      {kExtension, "A-cs", kCalloc,
       "mi_heap_calloc mi_heap_calloc_aligned mi_heap_calloc_aligned_at mi_heap_mallocn mi_heap_alloc_new_n "
       "mi_theap_calloc"},
      {kExtension, "I--s", kPosixMemalign, "tc_posix_memalign mi_posix_memalign"},
      {kExtension, "T", kMalloc, "mi_strdup mi_strndup mi_mbsdup mi_heap_strdup mi_heap_strndup"},
      {kExtension, "Rbs", kRealloc,
       "rallocx tc_realloc mi_realloc mi_realloc_aligned mi_realloc_aligned_at mi_reallocf mi_rezalloc "
       "mi_rezalloc_aligned mi_rezalloc_aligned_at mi_new_realloc mi_urealloc"},
      {kExtension, "Rbcs", kRealloc,
       "mi_reallocn mi_reallocarray mi_recalloc mi_recalloc_aligned mi_recalloc_aligned_at "
       "mi_aligned_recalloc mi_aligned_offset_recalloc mi_new_reallocn"},
      {kExtension, "R-bs", kRealloc,
       "mi_heap_realloc mi_heap_realloc_aligned mi_heap_realloc_aligned_at mi_heap_reallocf mi_heap_rezalloc "
       "mi_heap_rezalloc_aligned mi_heap_rezalloc_aligned_at mi_theap_realloc"},
      {kExtension, "R-bcs", kRealloc,
       "mi_heap_reallocn mi_heap_recalloc mi_heap_recalloc_aligned mi_heap_recalloc_aligned_at"},
      {kExtension, "Fb", kFree,
       "dallocx tc_free tc_cfree tc_delete tc_delete_nothrow tc_delete_aligned tc_delete_aligned_nothrow "
       "tc_deletearray tc_deletearray_nothrow tc_deletearray_aligned tc_deletearray_aligned_nothrow mi_free "
       "mi_cfree mi_free_aligned mi_free_small mi_ufree"},
      {kExtension, "Fbs", kFree,
       "sdallocx tc_free_sized tc_delete_sized tc_delete_sized_aligned tc_deletearray_sized "
       "tc_deletearray_sized_aligned mi_free_size mi_free_size_aligned"},
      {kExtension, "Fb-s", kFree, "tc_free_aligned_sized"},
      {kExtension, "Qs", 0, "nallocx tc_nallocx mi_good_size"},
      {kExtension, "Q-s", 0, "xallocx"},

      {kSystem, "M", 0, "mmap mmap64"},
      {kSystem, "U", 0, "munmap"},
      {kSystem, "V", 0, "mremap"},
      {kSystem, "P", 0, "prctl"},
      {kSystem, "K", 0, "syscall"},
  });
  std::array<FunctionGroup, kGroups.size() + kOperators.size()> all{};
  std::transform(kOperators.begin(), kOperators.end(), std::copy(kGroups.begin(), kGroups.end(), all.begin()),
                 [](const Operator& each) {
                   return each.is_new
                              ? FunctionGroup{kOperator, "As", each.is_array ? kNewArray : kNew, each.name}
                              : FunctionGroup{kOperator, "Fb", each.is_array ? kDeleteArray : kDelete,
                                              each.name};
                 });
  return all;
}();

template <typename Visitor>
constexpr void visit_functions(Function::Family first, Function::Family last, Visitor visit) {
  for (auto [family, shape, counted_as, names] : kFunctionGroups) {
    const auto place_of = [arguments = shape.substr(1)](char kind) {
      return static_cast<int8_t>(arguments.find(kind));
    };
    while (family >= first && family <= last && !names.empty()) {
      const size_t length = std::min(names.find(' '), names.size());
      Function function{
          {}, family, Function::Action{shape[0]}, counted_as, place_of('b'), place_of('c'), place_of('s')};
      std::copy_n(names.begin(), length, function.name.begin());
      visit(function);
      names.remove_prefix(std::min(length + 1, names.size()));
    }
  }
}

// Those of a family, or of a run of families, in the order above.
template <Function::Family First, Function::Family Last = First>
inline constexpr auto kFunctions = [] {
  constexpr size_t kCount = [] {
    size_t count = 0;
    visit_functions(First, Last, [&](const Function&) { ++count; });
    return count;
  }();
  std::array<Function, kCount> functions{};
  visit_functions(First, Last,
                  [next = functions.begin()](const Function& function) mutable { *next++ = function; });
  return functions;
}();

}  // namespace allocswap::shim
