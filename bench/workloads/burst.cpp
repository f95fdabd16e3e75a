// A threaded server's bad day: a burst of requests, a few of which stay cached, and then quiet.
// Usage: burst MIB IDLE_SECONDS [PASSES]. Prints the live and resident MiB on stderr after idling.
#include <unistd.h>

#include <barrier>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <numeric>
#include <random>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int kThreads = 8;
constexpr size_t kMiB = size_t{1} << 20;

// Returns the bytes that stay in `cache`. Each pass reads every request once, as its work.
size_t serve_burst(size_t bytes, long passes, unsigned seed, std::vector<std::string>& cache,
                   std::barrier<>& together) {
  std::minstd_rand random(seed);
  std::vector<std::string> requests;
  size_t cached = 0;
  for (size_t total = 0; total < bytes; total += requests.back().size()) {
    requests.emplace_back(1000 + random() % 15000, 'r');
    if (requests.size() % 100 == 0) cached += cache.emplace_back(2000, 'c').size();
  }
  for (long pass = 0; pass < passes; ++pass) {
    for (std::string& request : requests) request[0] = static_cast<char>(std::hash<std::string>()(request));
  }
  together.arrive_and_wait();
  return cached;
}

size_t resident_bytes() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const size_t bytes = std::strtoul(argv[1], nullptr, 10) * kMiB;
  const long passes = argc > 3 ? std::strtol(argv[3], nullptr, 10) : 1;
  std::vector<size_t> live(kThreads);
  std::barrier<> workers(kThreads);
  std::barrier<> everyone(kThreads + 1);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int index = 0; index < kThreads; ++index) {
    threads.emplace_back([&, index] {
      std::vector<std::string> cache;
      live[index] = serve_burst(bytes / kThreads, passes, index + 1, cache, workers);
      everyone.arrive_and_wait();
      everyone.arrive_and_wait();
    });
  }
  everyone.arrive_and_wait();
  std::this_thread::sleep_for(std::chrono::duration<double>(std::strtod(argv[2], nullptr)));
  std::fprintf(stderr, "live %zu resident %zu\n", std::reduce(live.begin(), live.end()) / kMiB,
               resident_bytes() / kMiB);
  everyone.arrive_and_wait();
}
