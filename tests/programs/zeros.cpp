// A library with data of both kinds: from its file, and starting as zeros.
#include <array>

int loaded = 1;
std::array<char, 1 << 20> zeros;
