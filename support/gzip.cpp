#include "support/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>

#include "support/error.h"

namespace allocswap {
namespace {

constexpr int kWindowWithGzipHeader = 15 + 16;

// Runs `step` until it ends the stream, fails, or has made more than `limit` bytes.
template <typename Step>
std::optional<std::string> pump(z_stream& stream, std::string_view input, size_t limit, Step step) {
  if (input.size() > UINT32_MAX) return std::nullopt;
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = input.size();
  std::string output;
  std::array<char, 65536> block;
  for (int status = Z_OK; status == Z_OK && output.size() <= limit;) {
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    status = step();
    output.append(block.data(), block.size() - stream.avail_out);
    if (status == Z_STREAM_END && stream.avail_in == 0) return output;
  }
  return std::nullopt;
}

}  // namespace

std::string gzip(std::string_view bytes) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kWindowWithGzipHeader, 8, Z_DEFAULT_STRATEGY);
  auto packed = pump(stream, bytes, SIZE_MAX, [&] { return deflate(&stream, Z_FINISH); });
  deflateEnd(&stream);
  if (!packed) fail("cannot compress ", bytes.size(), " bytes; the limit is 4 GiB");
  return std::move(*packed);
}

bool looks_like_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

std::optional<std::string> gunzip(std::string_view bytes, size_t limit) {
  z_stream stream{};
  inflateInit2(&stream, kWindowWithGzipHeader);
  auto unpacked = pump(stream, bytes, limit, [&] { return inflate(&stream, Z_NO_FLUSH); });
  inflateEnd(&stream);
  return unpacked;
}

}  // namespace allocswap
