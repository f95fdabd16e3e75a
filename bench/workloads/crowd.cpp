// Far more busy threads than processors, so that most are preempted at any moment.
// Usage: crowd THREADS REQUESTS. The threads share the requests, and each keeps its last few.
#include <array>
#include <cstdlib>
#include <latch>
#include <random>
#include <string>
#include <thread>
#include <vector>

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const long count = std::strtol(argv[1], nullptr, 10), requests = std::strtol(argv[2], nullptr, 10);
  std::latch started(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (long index = 0; index < count; ++index) {
    threads.emplace_back([&, index] {
      std::minstd_rand random(index + 1);
      std::array<std::string, 4> recent;
      started.arrive_and_wait();
      for (long served = 0; served < requests / count; ++served) {
        std::string request(16 + random() % 1000, 'r');
        for (int letter = 0; letter < 16; ++letter) request[letter] = static_cast<char>(random());
        recent[served % recent.size()].swap(request);
      }
    });
  }
}
