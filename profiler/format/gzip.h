#pragma once

#include <functional>
#include <memory>
#include <streambuf>
#include <string>
#include <string_view>

struct z_stream_s;

namespace allocswap {

enum class Packing { kQuick, kSmall };
// Such parts may be joined, and then unpack to their texts joined.
std::string gzip(std::string_view bytes, Packing packing = Packing::kQuick);

// Reads `bytes` a block at a time, and unpacks them if they are gzip.
class Unpacker : public std::streambuf {
 public:
  // `on_block` sees each block before it is read, and may throw.
  Unpacker(std::string_view bytes, std::function<void(std::string_view)> on_block);
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;
  ~Unpacker() override;
  // Damage looks like the end to a reader.
  [[nodiscard]] bool is_damaged() const { return is_damaged_; }

 private:
  int_type underflow() override;
  size_t unpack_block();

  std::string_view rest_;
  std::function<void(std::string_view)> on_block_;
  std::unique_ptr<z_stream_s> stream_;
  std::string block_ = std::string(size_t{1} << 16, '\0');
  bool is_within_part_ = false;
  bool is_damaged_ = false;
};

}  // namespace allocswap
