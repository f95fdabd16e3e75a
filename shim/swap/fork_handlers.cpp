#include "shim/swap/fork_handlers.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/single_threaded.h>

#include <utility>

#include "shim/loader/rebind.h"
#include "shim/swap/backend.h"

namespace allocswap::shim {
namespace {

using Handler = void();

constinit struct { Handler *prepare, *in_parent, *in_child; } allocators_handlers{};
constinit bool handlers_only_lock = false;
constinit thread_local bool holds_allocator = false;

int keep_handlers(Handler* prepare, Handler* in_parent, Handler* in_child) {
  if (allocators_handlers.prepare != nullptr || prepare == nullptr || in_parent == nullptr ||
      in_child == nullptr)
    return pthread_atfork(prepare, in_parent, in_child);
  allocators_handlers = {prepare, in_parent, in_child};
  return 0;
}

// In the libc that is forking, which is the one that called the handler.
void call_in_libc(void* return_address, const char* name) {
  if (dl_find_object file; _dl_find_object(return_address, &file) == 0)
    reinterpret_cast<Handler*>(LoadedObject(*file.dlfo_link_map).find(name))();
}

// fork takes the list of streams after its handlers. The list's holder may be waiting for a stream whose
// holder is waiting for malloc, so we take the list first. With one thread, the allocator's locks can only be
// held by a malloc that a signal handler has interrupted, and waiting for that would never end.
void prepare_fork() {
  if (allocators_handlers.prepare == nullptr || (__libc_single_threaded != 0 && handlers_only_lock)) return;
  call_in_libc(__builtin_return_address(0), "_IO_list_lock");
  allocators_handlers.prepare();
  holds_allocator = true;
}

template <bool IsChild>
void finish_fork() {
  if (!std::exchange(holds_allocator, false)) return;
  (IsChild ? allocators_handlers.in_child : allocators_handlers.in_parent)();
  call_in_libc(__builtin_return_address(0), IsChild ? "_IO_list_resetlock" : "_IO_list_unlock");
}

}  // namespace

// The first handlers to be registered are the last to prepare, and the first to finish. So those of a library
// may allocate. On Arm, tcmalloc 2.10's slot is empty, and without us it would have no handlers at all.
void take_over_fork_handlers() {
  const LoadedObject allocator = backend_object();
  if (allocator.is_libc()) return;
  const bool registers = rebind(allocator, "__register_atfork", keep_handlers);
  if (!rebind(allocator, "pthread_atfork", keep_handlers) && !registers) return;
  handlers_only_lock = allocator.is_known_allocator();
  add_fork_handlers_to(loaded_libc());
}

// It touches only libc's own data, so a libc that is not yet wholly relocated can do it.
void add_fork_handlers_to(const LoadedObject& libc) {
  reinterpret_cast<int (*)(Handler*, Handler*, Handler*, void*)>(libc.find("__register_atfork"))(
      prepare_fork, finish_fork<false>, finish_fork<true>, nullptr);
}

}  // namespace allocswap::shim
