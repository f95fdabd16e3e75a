// The shim starts in two steps: one before every other library's constructor, and one after them all.
#include <malloc.h>
#include <sys/prctl.h>

#include <cstdlib>
#include <utility>

#include "kernel/keep_errno.h"
#include "kernel/system_call.h"
#include "profiler/capture/private_memory.h"
#include "shim/children/check.h"
#include "shim/confinement.h"
#include "shim/interpreters/interpreters.h"
#include "shim/loader/environment.h"
#include "shim/loader/settings.h"
#include "shim/record/leak_check.h"
#include "shim/record/second_unwinder.h"
#include "shim/route/own_api.h"
#include "shim/swap/backend.h"
#include "shim/swap/bind_operators.h"
#include "shim/swap/controls.h"
#include "shim/swap/fork_handlers.h"
#include "shim/swap/libc_symbols.h"
#include "shim/swap/observer.h"
#include "shim/threads/own_threads.h"

namespace allocswap::shim {
namespace {

constexpr const char* kStartMain = "__libc_start_main";

// Loading it takes as long as a small program does, and few need it. Under a tight limit there is no room for
// it.
[[maybe_unused]] bool is_libunwind_worth_loading(const recording::Header& recording) {
  constexpr uint32_t kFirstProcesses = 8;
  constexpr size_t kLeastAllowance = 16 << 20;
  return (!processor::kHasFastUnwinder || recording.last_process <= kFirstProcesses ||
          recording.needs_libunwind) &&
         capture::allowance() >= kLeastAllowance && would_survive(calls_of_new_program());
}

void start_after_libraries() {
  static constinit bool has_started = false;
  if (std::exchange(has_started, true)) return;
  const KeepErrno keep_errno;
  if (find_setting(settings::kNoHugePages) != nullptr) system_call(SYS_prctl, PR_SET_THP_DISABLE, 1);
  if (find_setting(settings::kAllowHugePages) != nullptr) system_call(SYS_prctl, PR_SET_THP_DISABLE, 0);
  recording::Header* recording = nullptr;
#ifdef ALLOCSWAP_RECORDS
  capture::finish_startup();
  recording = capture::header;
#endif
#ifdef ALLOCSWAP_SAMPLES
  prepare_leak_check();
  look_for_interpreter();
#endif
#ifdef ALLOCSWAP_USES_LIBUNWIND
  if (recording != nullptr && is_libunwind_worth_loading(*recording)) {
    const Observer::Pause not_the_programs;
    load_libunwind();
  }
#endif
  // An allocator reads its variables at its first call.
  if (find_setting(settings::kNoChildren) != nullptr ||
      find_variable("1", own_variables(), settings::kPatternPrefix) != nullptr)
    start_allocator();
  start_own_threads();
  start_checking_children(recording);
}

// The shim is linked to initialise first, since any constructor may load a plugin or start a thread.
[[gnu::constructor]] void start_before_libraries(int /*count*/, char** /*arguments*/, char** variables) {
  const KeepErrno keep_errno;
  resolve_backend();
  find_controls();
  watch_confinement();
  bypass_other_preloads();
  take_over_fork_handlers();
  prepare_own_threads();
  // glibc sets up its heap with no lock, as it counts on a malloc before the first thread. There is no such
  // parameter, so this does only that.
  if (const LoadedObject libc = loaded_libc(); libc.start() != backend_object().start())
    reinterpret_cast<int (*)(int, int)>(libc.find("mallopt"))(0, 0);
#ifdef ALLOCSWAP_ROUTES
  divert_own_api();
#endif
#ifdef ALLOCSWAP_BINDS_OPERATORS
  bind_operators();
#endif
  redirect_libc_symbols();
  // A program with start-up code of its own, as Go writes it, gives us no later chance.
  visit_objects([&](const LoadedObject& program) {
    if (program.imports(kStartMain)) return true;
    if (environ == nullptr) environ = variables;
    return start_after_libraries(), true;
  });
}

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): glibc's name.
extern "C" ALLOCSWAP_EXPORT int __libc_start_main(void* program, int count, char** arguments, void* first,
                                                  void* last, void* loaders_last, void* stack_end) {
  start_after_libraries();
#ifdef ALLOCSWAP_SAMPLES
  program = main_for_leak_check(program);
#endif
  return reinterpret_cast<decltype(&__libc_start_main)>(find_later(kStartMain))(
      program, count, arguments, first, last, loaders_last, stack_end);
}

}  // namespace allocswap::shim
