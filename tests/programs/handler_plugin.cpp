// Its new_handler gives up a reserve, after which the failed call must be tried again.
#include <sys/mman.h>
#include <sys/resource.h>

#include <ext/stdio_filebuf.h>
#include <fstream>
#include <new>

#include "check.h"

extern "C" void* plugin_entry() {
  static constexpr size_t kReserve = size_t{4} << 30;
  static void* reserve = mmap(nullptr, kReserve, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  limit.rlim_cur = pages * getpagesize() + (64 << 20);
  EXPECT(reserve != MAP_FAILED && setrlimit(RLIMIT_AS, &limit) == 0);
  std::set_new_handler([] {
    EXPECT(munmap(reserve, kReserve) == 0);
    reserve = nullptr;
    std::set_new_handler(nullptr);
  });
  if (getenv("IN_RUNTIME") != nullptr) {
    const __gnu_cxx::stdio_filebuf<char> buffered(stdin, std::ios::in, kReserve / 3);
  } else {
    operator delete(opaque(operator new(kReserve / 3)));
  }
  EXPECT(reserve == nullptr);
  return nullptr;
}
