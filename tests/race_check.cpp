// Drives the recorder from several threads while it is being read. Built with ThreadSanitizer.
#include <malloc.h>

#include <thread>

#include "profiler/capture/observer.h"
#include "profiler/recording/recording.h"

namespace allocswap::capture {

recording::Header* host_recording() { return open_recording(std::getenv(recording::kVariable)); }
const char* host_allocator() { return "test"; }
SizeOfBlock* host_size_function() { return malloc_usable_size; }
bool host_has_size_classes() { return false; }
size_t find_guest_libraries(std::span<AddressRange> /*ranges*/) { return 0; }

}  // namespace allocswap::capture

int main() {
  using allocswap::capture::Observer;
  namespace recording = allocswap::recording;
  constexpr int kThreads = 6;
  constexpr int kCalls = 40'000;
  const allocswap::Recording shared(recording::Mode::kSample, "", "");
  setenv(recording::kVariable, shared.address().c_str(), 1);
  allocswap::capture::finish_startup();
  std::array<std::atomic<void*>, 64> blocks{};
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int call = 0; call < kCalls; ++call) {
        void* block = Observer::allocated(recording::kMalloc, std::malloc(call % 500 + 1), call % 500 + 1);
        Observer::release(recording::kFree, blocks[call % blocks.size()].exchange(block), std::free);
      }
    });
  }
  for (int look = 0; look < 200; ++look) static_cast<void>(shared.read(allocswap::Detail::kSites));
  threads.clear();
  const allocswap::Snapshot snapshot = shared.read(allocswap::Detail::kSites);
  const bool exact = allocswap::total_counts(snapshot.processes).allocations() == uint64_t{kThreads} * kCalls;
  std::puts(exact && !snapshot.sites.empty() ? "The recorder's counts are exact."
                                             : "The recorder lost calls.");
  return exact && !snapshot.sites.empty() ? 0 : 1;
}
