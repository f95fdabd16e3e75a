#include "shim/record/second_unwinder.h"

#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <sys/mman.h>

#include <algorithm>
#include <csignal>

#include "kernel/keep_errno.h"
#include "kernel/system_call.h"
#include "profiler/capture/modules.h"
#include "profiler/capture/state.h"
#include "shim/loader/rebind.h"

#define ALLOCSWAP_QUOTED(name) #name
// Its names are macros for those of this processor.
#define ALLOCSWAP_NAME_OF(name) ALLOCSWAP_QUOTED(name)

namespace allocswap::shim {
namespace {

// libunwind needs more stack than a coroutine may have, so it gets one of its own, for one thread at a time.
struct Workplace {
  ucontext_t start, program, own;
  unw_cursor_t cursor;
  capture::VisitFrame* visit;
  void* context;
  uintptr_t pc;
  uintptr_t readable_page;
  bool reached_root;
  bool is_in_use;  // In a child that was forked meanwhile, it stays so, as do libunwind's locks.
  alignas(16) std::array<char, 128 << 10> stack;
};

constinit link_map* loaded = nullptr;  // The first of its namespace.
constinit Workplace* work = nullptr;
constinit decltype(&unw_init_local) begin_walk = nullptr;
constinit decltype(&unw_step) step_out = nullptr;
constinit decltype(&unw_get_reg) read_register = nullptr;

// Its own check of an address goes through a pipe.
int read_word(unw_addr_space_t /*space*/, unw_word_t address, unw_word_t* value, int writes, void* /*data*/) {
  if (writes != 0) return -UNW_EINVAL;
  for (const uintptr_t byte : {address, address + sizeof *value - 1}) {
    const uintptr_t page = byte & -processor::kSmallestPage;
    if (page != work->readable_page && !capture::is_page_readable(page)) return -UNW_EINVAL;
    work->readable_page = page;
  }
  std::memcpy(value, reinterpret_cast<const void*>(address), sizeof *value);
  return 0;
}

dl_phdr_info describe_file(const dl_find_object& file) {
  dl_phdr_info info{};
  info.dlpi_addr = file.dlfo_link_map->l_addr;
  info.dlpi_name = file.dlfo_link_map->l_name;
  info.dlpi_phdr = capture::segments_of(file).data();
  info.dlpi_phnum = capture::segments_of(file).size();
  return info;
}

// In place of dl_iterate_phdr, which takes the loader's lock.
int visit_current_file(int (*visit)(dl_phdr_info*, size_t, void*), void* data) {
  dl_find_object file;
  if (_dl_find_object(reinterpret_cast<void*>(work->pc - 1), &file) != 0) return 0;
  dl_phdr_info info = describe_file(file);
  return visit(&info, sizeof info, data);
}

// It would keep a descriptor, and systemd's usual filter kills for mincore.
int refuse_call() { return -1; }

uintptr_t value_of(uint64_t number) {
  unw_word_t value = 0;
  return read_register(&work->cursor, static_cast<unw_regnum_t>(number), &value) == 0 ? value : 0;
}

void walk_program_stack() {
  int result = begin_walk(&work->cursor, reinterpret_cast<unw_context_t*>(&work->start)) == 0 ? 1 : -1;
  for (; result > 0; result = step_out(&work->cursor)) {
    work->pc = processor::without_signature(value_of(UNW_REG_IP));
    const uintptr_t frame = processor::kHasFastUnwinder ? value_of(processor::kFramePointer) : 0;
    if (!work->visit(work->context, {work->pc, value_of(UNW_REG_SP), frame})) break;
  }
  work->reached_root = result == 0;
}

// Signals wait meanwhile, as a handler may count on being on the thread's own stack.
bool walk_with_libunwind(capture::VisitFrame* visit, void* context) {
  const KeepErrno keep_errno;
  if (!would_survive(calls_of_recorder())) return false;
  const Locked locked(capture::process.libunwind_lock);
  if (std::exchange(work->is_in_use, true)) return false;
  work->visit = visit;
  work->context = context;
  work->readable_page = 1;
  work->reached_root = false;
  work->own.uc_stack = {work->stack.data(), 0, work->stack.size()};
  work->own.uc_link = &work->program;
  makecontext(&work->own, walk_program_stack, 0);
  getcontext(&work->start);  // On Arm, no walk can start from what swapcontext saves.
  swapcontext(&work->program, &work->own);
  work->is_in_use = false;
  return work->reached_root;
}

}  // namespace

// In a namespace of its own, it shares neither its `_Unwind_*` nor its libraries with the program.
void load_libunwind() {
  auto* const load = reinterpret_cast<decltype(&dlmopen)>(loaded_libc().find("dlmopen"));
  void* const handle = load(LM_ID_NEWLM, "libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
  dl_find_object file;
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, &loaded) != 0 ||
      _dl_find_object(loaded->l_ld, &file) != 0) {
    while (dlerror() != nullptr) {
    }
    return;
  }
  const LoadedObject library(describe_file(file));
  const auto find = [&]<typename T>(T*& pointer, const char* name) {
    return (pointer = reinterpret_cast<T*>(library.find(name))) != nullptr;
  };
  decltype(&unw_get_accessors) accessors_of = nullptr;
  decltype(&unw_set_caching_policy) set_caching = nullptr;
  unw_addr_space_t* space = nullptr;
  if (!find(begin_walk, ALLOCSWAP_NAME_OF(unw_init_local)) || !find(step_out, ALLOCSWAP_NAME_OF(unw_step)) ||
      !find(read_register, ALLOCSWAP_NAME_OF(unw_get_reg)) ||
      !find(accessors_of, ALLOCSWAP_NAME_OF(unw_get_accessors)) ||
      !find(set_caching, ALLOCSWAP_NAME_OF(unw_set_caching_policy)) ||
      !find(space, ALLOCSWAP_NAME_OF(unw_local_addr_space)))
    return;
  rebind(library, "dl_iterate_phdr", visit_current_file);
  for (const char* name : {"pipe", "pipe2", "open", "open64", "mincore", "msync"})
    rebind(library, name, refuse_call);
  // Until a thread has used the newest library's variables, glibc before 2.39 is slow to find any others.
  if (size_t module = 0; dlinfo(handle, RTLD_DI_TLS_MODID, &module) == 0 && module != 0) {
    const std::array<size_t, 2> variable{module, 0};
    if (void* locate = find_later("__tls_get_addr"))
      reinterpret_cast<void* (*)(const void*)>(locate)(&variable);
  }
  work = static_cast<Workplace*>(capture::map_memory(sizeof(Workplace), MAP_PRIVATE | MAP_ANONYMOUS));
  if (work == nullptr) return;
  getcontext(&work->own);
  sigfillset(&work->own.uc_sigmask);
  accessors_of(*space)->access_mem = read_word;
  set_caching(*space, UNW_CACHE_NONE);  // Its cache would outlive dlclose.
  capture::second_unwinder = walk_with_libunwind;
}

// All namespaces share the loader.
void visit_memory_of_libunwind(capture::VisitMemory visit) {
  if (work != nullptr) visit(work, sizeof *work);
  for (const link_map* each = loaded; each != nullptr; each = each->l_next) {
    if (dl_find_object file; _dl_find_object(each->l_ld, &file) == 0 && file.dlfo_link_map == each)
      visit(file.dlfo_map_start,
            static_cast<char*>(file.dlfo_map_end) - static_cast<char*>(file.dlfo_map_start));
  }
}

}  // namespace allocswap::shim
