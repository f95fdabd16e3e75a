// Begins and ends a recording in a process that was already running. The launcher calls this on one of its
// threads, at a point where that thread holds no lock.
#include "shim/attach/visit.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstring>

#include "kernel/system_call.h"
#include "profiler/capture/observer.h"
#include "shim/attach/wiring.h"
#include "shim/interpreters/interpreters.h"
#include "shim/record/gate.h"

namespace allocswap::shim {
namespace {

// A child that was forked during a visit would find the loader's lock taken for good. These are no lock,
// since a signal handler may fork during a fork.
constinit std::atomic<int> forks_under_way{0};
constinit std::atomic<bool> is_visiting{false};
constinit bool is_wired = false;
constinit int recording_file = -1;
constinit const char* allocator_file = "";
constinit capture::SizeOfBlock* size_function = nullptr;
constinit bool is_known_allocator = false;

void before_fork() {
  constexpr timespec kPause{0, 100'000};
  for (++forks_under_way; is_visiting;) system_call(SYS_nanosleep, &kPause, nullptr);
}

[[gnu::constructor]] void settle_in() {
  call_libc_directly();
  // The loader knows us by a descriptor's path, which a debugger would later open as its own.
  dl_find_object self;
  if (_dl_find_object(&is_wired, &self) == 0 &&
      std::strlen(self.dlfo_link_map->l_name) > kVisitorLibrary.size())
    std::memcpy(self.dlfo_link_map->l_name, kVisitorLibrary.data(), kVisitorLibrary.size() + 1);
  pthread_atfork(
      before_fork, [] { --forks_under_way; }, [] { forks_under_way = 0, is_visiting = false; });
}

VisitRequest::Outcome begin_recording(int file) {
  const std::optional<LoadedObject> definer = choose_functions();
  if (!definer) return VisitRequest::kUnknownAllocator;
  const auto behind_shim =
      find_object([](const LoadedObject& object) { return object.is_libc() || object.is_known_allocator(); });
  allocator_file =
      (recording::is_own_library(definer->path()) && behind_shim ? *behind_shim : *definer).path();
  size_function = definer->is_libc() && !processor::checks_tags()
                      ? nullptr
                      : reinterpret_cast<capture::SizeOfBlock*>(definer->find("malloc_usable_size"));
  is_known_allocator = definer->is_known_allocator();
  if (!definer->is_libc() && size_function == nullptr) size_function = capture::size_is_unknown;
  recording_file = file;
  // We cannot know what the program has asked of the kernel so far.
  capture::note_mlockall();
  if (int counter = 0; prctl(PR_GET_TSC, &counter) == 0) capture::can_read_clock = counter != PR_TSC_SIGSEGV;
  capture::finish_startup();
  if (capture::process.record == nullptr || !Gate::prepare()) {
    capture::leave_recording();
    return VisitRequest::kCannotRecord;
  }
  look_for_interpreter();
  rewire(is_wired = true);
  Gate::open();
  return VisitRequest::kDone;
}

VisitRequest::Outcome serve(int file) {
  if (const Gate gate; gate) return VisitRequest::kAlreadyWatched;
  Gate::close();
  if (is_wired) rewire(is_wired = false);
  if (!Gate::is_empty()) return VisitRequest::kStillBusy;
  leave_interpreter();
  if (capture::header != nullptr) capture::leave_recording();
  return file >= 0 ? begin_recording(file) : VisitRequest::kDone;
}

}  // namespace

extern "C" void allocswap_visit(VisitRequest* request) {
  if (request->magic != recording::kMagic) return;
  // A thread that forks may be waiting for a lock of the program's, which this one holds.
  request->outcome = VisitRequest::kStillBusy;
  if (is_visiting.exchange(true)) return;
  if (forks_under_way <= 0) request->outcome = serve(request->recording);
  is_visiting = false;
}

}  // namespace allocswap::shim

namespace allocswap::capture {

recording::Header* host_recording() { return map_recording(shim::recording_file); }
const char* host_allocator() { return shim::allocator_file; }
SizeOfBlock* host_size_function() { return shim::size_function; }
bool host_has_size_classes() { return shim::is_known_allocator; }
size_t find_guest_libraries(std::span<AddressRange> /*ranges*/) { return 0; }

}  // namespace allocswap::capture
