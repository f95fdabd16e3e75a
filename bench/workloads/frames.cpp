// A ring of 48 MiB video frames, each allocated, filled and freed.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

int main(int argc, char** argv) {
  constexpr size_t kFrameSize = size_t{48} << 20;
  std::array<unsigned char*, 4> ring{};
  unsigned long sum = 0;
  const long frames = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 60;
  for (long number = 0; number < frames; ++number) {
    unsigned char*& frame = ring[number % ring.size()];
    std::free(frame);
    frame = static_cast<unsigned char*>(std::malloc(kFrameSize));
    std::memset(frame, static_cast<int>(number), kFrameSize);
    for (size_t at = 0; at < kFrameSize; at += 4096) sum += frame[at];
  }
  for (unsigned char* frame : ring) std::free(frame);
  std::printf("%lu\n", sum);
}
