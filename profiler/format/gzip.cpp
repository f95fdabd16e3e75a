#include "profiler/format/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>

#include "support/error.h"

namespace allocswap {
namespace {

constexpr int kWindowWithGzipHeader = 15 + 16;

}  // namespace

std::string gzip(std::string_view bytes, Packing packing) {
  if (bytes.size() > UINT32_MAX) fail("cannot compress ", bytes.size(), " bytes; the limit is 4 GiB");
  z_stream stream{};
  if (deflateInit2(&stream, packing == Packing::kQuick ? Z_BEST_SPEED : Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                   kWindowWithGzipHeader, 8, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  std::string packed;
  std::array<char, 65536> block;
  for (int status = Z_OK; status == Z_OK;) {
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    status = deflate(&stream, Z_FINISH);
    packed.append(block.data(), block.size() - stream.avail_out);
  }
  deflateEnd(&stream);
  return packed;
}

Unpacker::Unpacker(std::string_view bytes, std::function<void(std::string_view)> on_block)
    : rest_(bytes), on_block_(std::move(on_block)) {
  if (!bytes.starts_with("\x1f\x8b")) return;
  stream_ = std::make_unique<z_stream>();
  if (inflateInit2(stream_.get(), kWindowWithGzipHeader) != Z_OK) throw std::bad_alloc();
}

Unpacker::~Unpacker() {
  if (stream_) inflateEnd(stream_.get());
}

size_t Unpacker::unpack_block() {
  stream_->next_out = reinterpret_cast<Bytef*>(block_.data());
  stream_->avail_out = block_.size();
  while (stream_->avail_out > 0 && !is_damaged_ && (is_within_part_ || !rest_.empty())) {
    stream_->next_in = reinterpret_cast<const Bytef*>(rest_.data());
    const size_t offered = stream_->avail_in = std::min<size_t>(rest_.size(), UINT32_MAX);
    const int status = inflate(stream_.get(), Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    rest_.remove_prefix(offered - stream_->avail_in);
    is_within_part_ = status != Z_STREAM_END;
    is_damaged_ = is_within_part_ ? status != Z_OK : inflateReset(stream_.get()) != Z_OK;
  }
  return block_.size() - stream_->avail_out;
}

Unpacker::int_type Unpacker::underflow() {
  const size_t size = stream_ ? unpack_block() : rest_.copy(block_.data(), block_.size());
  if (!stream_) rest_.remove_prefix(size);
  if (size == 0) return traits_type::eof();
  on_block_({block_.data(), size});
  setg(block_.data(), block_.data(), block_.data() + size);
  return traits_type::to_int_type(block_[0]);
}

}  // namespace allocswap
