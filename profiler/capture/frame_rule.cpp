#include "profiler/capture/frame_rule.h"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "processor/processor.h"

namespace allocswap::capture {
namespace {

using processor::kFramePointer;
using processor::kStackPointer;

struct Cursor {
  const uint8_t* at;

  template <typename T>
  T fixed() {
    T value;
    std::memcpy(&value, at, sizeof value);
    at += sizeof value;
    return value;
  }

  uint64_t unsigned_leb() {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      const uint8_t byte = *at++;
      value |= uint64_t{byte & 0x7fU} << (shift & 63);
      if ((byte & 0x80) == 0) return value;
    }
  }

  int64_t signed_leb() {
    const uint8_t* start = at;
    const uint64_t value = unsigned_leb();
    const auto unused_bits = static_cast<int>(std::max<int64_t>(64 - 7 * (at - start), 0));
    return static_cast<int64_t>(value << unused_bits) >> unused_bits;
  }

  // Only lengths are needed, so an encoding's base is ignored.
  uint64_t encoded(uint8_t encoding) {
    switch (encoding & 0x07) {
      case DW_EH_PE_uleb128:
        return unsigned_leb();
      case DW_EH_PE_udata2:
        return fixed<uint16_t>();
      case DW_EH_PE_udata4:
        return fixed<uint32_t>();
      default:
        return fixed<uint64_t>();
    }
  }
};

// The part of a description that functions share.
struct CommonEntry {
  uint64_t code_unit = 1;
  int64_t data_unit = 1;
  uint64_t return_address = 0;  // Its register.
  uint8_t address_encoding = DW_EH_PE_absptr;
  bool augmented = false;
  bool is_signal_frame = false;
  const uint8_t* instructions = nullptr;
  const uint8_t* end = nullptr;

  explicit CommonEntry(Cursor cursor) {
    const auto length = cursor.fixed<uint32_t>();
    end = cursor.at + length;
    cursor.at += 5;  // Id and version.
    const auto* augmentation = reinterpret_cast<const char*>(cursor.at);
    cursor.at += std::strlen(augmentation) + 1;
    code_unit = cursor.unsigned_leb();
    data_unit = cursor.signed_leb();
    return_address = cursor.unsigned_leb();
    augmented = *augmentation == 'z';
    const uint64_t data_length = augmented ? cursor.unsigned_leb() : 0;
    instructions = cursor.at + data_length;
    for (; augmented && *augmentation != '\0'; ++augmentation) {
      if (*augmentation == 'R') address_encoding = *cursor.at++;
      if (*augmentation == 'L') ++cursor.at;
      if (*augmentation == 'P') cursor.encoded(*cursor.at++);
      if (*augmentation == 'S') is_signal_frame = true;
    }
  }
};

// Runs call-frame instructions, and follows only the three registers that matter.
class RuleMachine {
 public:
  RuleMachine(const CommonEntry& common, uint64_t wanted_offset) : common_(common), wanted_(wanted_offset) {}

  FrameRule run(Cursor cursor, const uint8_t* end) {
    for (Cursor shared{common_.instructions}; shared.at < common_.end && understood_;) step(shared);
    first_return_address_ = row_.return_address;
    while (cursor.at < end && location_ <= wanted_ && understood_) step(cursor);
    return rule();
  }

 private:
  // In words. It is small, since it lies on the program's stack five times.
  struct Row {
    int32_t offset : 28 = 0;
    uint32_t kind : 4 = FrameRule::kUnfollowed;
    int16_t frame_pointer = 0, return_address = 0;
  };
  // In place of a distance.
  static constexpr int16_t kElsewhere = INT16_MIN, kNowhere = INT16_MAX;

  [[nodiscard]] FrameRule rule() const {
    if (understood_ && row_.return_address == kNowhere) return {.kind = FrameRule::kOutermost};
    FrameRule rule;
    const bool is_leaf = row_.return_address == 0;
    rule.kind = is_leaf ? uint32_t{FrameRule::kLeaf} : row_.kind;
    rule.offset = row_.offset;
    rule.saved_frame_pointer = row_.kind == FrameRule::kRealigned ? int16_t{0} : row_.frame_pointer;
    const int distance = is_leaf ? 0 : row_.return_address - rule.saved_frame_pointer;
    rule.return_address = distance;
    const bool fits = understood_ && rule.offset == row_.offset && rule.return_address == distance &&
                      rule.saved_frame_pointer != kElsewhere && row_.return_address != kElsewhere;
    const bool is_usual = processor::kCallsPush ? row_.return_address == -1
                                                : !is_leaf || row_.kind == FrameRule::kFromStackPointer;
    return fits && is_usual ? rule : FrameRule{.kind = FrameRule::kUnfollowed};
  }

  void set_base(uint64_t number) {
    row_.kind = number == kStackPointer   ? FrameRule::kFromStackPointer
                : number == kFramePointer ? FrameRule::kFromFramePointer
                                          : FrameRule::kUnfollowed;
  }

  void set_offset(int64_t bytes) {
    constexpr int32_t kTooFar = 1 << 26;
    row_.offset = bytes % 8 == 0 && bytes / 8 < kTooFar ? static_cast<int32_t>(bytes / 8) : kTooFar;
  }

  void place(uint64_t number, int16_t where) {
    if (number == kFramePointer) row_.frame_pointer = where == kNowhere ? int16_t{0} : where;
    if (number == common_.return_address) row_.return_address = where;
  }

  void save(uint64_t number, int64_t units) {
    const int64_t bytes = units * common_.data_unit;
    const bool fits = bytes % 8 == 0 && bytes < 0 && bytes / 8 > kElsewhere;
    place(number, fits ? static_cast<int16_t>(bytes / 8) : kElsewhere);
  }

  void restore(uint64_t number) {
    place(number, number == common_.return_address ? first_return_address_ : int16_t{0});
  }

  // The one expression that compilers emit, for a function that realigns its stack.
  void define_by_expression(Cursor& cursor) {
    const uint64_t length = cursor.unsigned_leb();
    Cursor expression = cursor;
    cursor.at += length;
    row_.kind = FrameRule::kUnfollowed;
    if (!processor::kCallsPush || *expression.at++ != DW_OP_breg0 + kFramePointer) return;
    set_offset(expression.signed_leb());
    if (expression.at + 1 == cursor.at && *expression.at == DW_OP_deref) row_.kind = FrameRule::kRealigned;
  }

  void step(Cursor& cursor) {
    const uint8_t opcode = *cursor.at++;
    const uint8_t operand = opcode & 0x3f;
    switch (opcode & 0xc0) {
      case DW_CFA_advance_loc:
        location_ += operand * common_.code_unit;
        return;
      case DW_CFA_offset:
        return save(operand, static_cast<int64_t>(cursor.unsigned_leb()));
      case DW_CFA_restore:
        return restore(operand);
      default:
        return step_extended(opcode, cursor);
    }
  }

  void step_extended(uint8_t opcode, Cursor& cursor) {
    switch (opcode) {
      case DW_CFA_nop:
      case DW_CFA_AARCH64_negate_ra_state:  // Every return address is stripped anyway.
        return;
      case DW_CFA_advance_loc1:
        location_ += cursor.fixed<uint8_t>() * common_.code_unit;
        return;
      case DW_CFA_advance_loc2:
        location_ += cursor.fixed<uint16_t>() * common_.code_unit;
        return;
      case DW_CFA_advance_loc4:
        location_ += cursor.fixed<uint32_t>() * common_.code_unit;
        return;
      case DW_CFA_remember_state:
        understood_ = depth_ < remembered_.size();
        if (understood_) remembered_[depth_++] = row_;
        return;
      case DW_CFA_restore_state:
        understood_ = depth_ > 0;
        if (understood_) row_ = remembered_[--depth_];
        return;
      case DW_CFA_def_cfa:
        set_base(cursor.unsigned_leb());
        [[fallthrough]];
      case DW_CFA_def_cfa_offset:
        return set_offset(static_cast<int64_t>(cursor.unsigned_leb()));
      case DW_CFA_def_cfa_sf:
        set_base(cursor.unsigned_leb());
        [[fallthrough]];
      case DW_CFA_def_cfa_offset_sf:
        return set_offset(cursor.signed_leb() * common_.data_unit);
      case DW_CFA_def_cfa_register:
        return set_base(cursor.unsigned_leb());
      case DW_CFA_def_cfa_expression:
        return define_by_expression(cursor);
      case DW_CFA_GNU_args_size:
        cursor.unsigned_leb();
        return;
      default:
        return step_for_register(opcode, cursor.unsigned_leb(), cursor);
    }
  }

  void step_for_register(uint8_t opcode, uint64_t number, Cursor& cursor) {
    switch (opcode) {
      case DW_CFA_offset_extended:
        return save(number, static_cast<int64_t>(cursor.unsigned_leb()));
      case DW_CFA_offset_extended_sf:
        return save(number, cursor.signed_leb());
      case DW_CFA_restore_extended:
        return restore(number);
      case DW_CFA_register:
      case DW_CFA_val_offset:
      case DW_CFA_val_offset_sf:
        cursor.unsigned_leb();
        return place(number, kElsewhere);
      case DW_CFA_undefined:
        return place(number, kNowhere);
      case DW_CFA_same_value:
        return place(number, 0);
      case DW_CFA_expression:
      case DW_CFA_val_expression: {
        const uint64_t length = cursor.unsigned_leb();
        cursor.at += length;
        return place(number, kElsewhere);
      }
      default:
        understood_ = false;
    }
  }

  const CommonEntry& common_;
  uint64_t wanted_;
  uint64_t location_ = 0;
  Row row_;
  std::array<Row, 4> remembered_;
  uint8_t depth_ = 0;
  bool understood_ = true;
  int16_t first_return_address_ = 0;
};

}  // namespace

FrameRule find_frame_rule(const void* table, uintptr_t pc) {
  struct Entry {
    int32_t function, description;
  };
  const auto* index = static_cast<const uint8_t*>(table);
  if (index == nullptr || index[0] != 1 || index[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4)) return {};
  Cursor cursor{index + 4};
  cursor.encoded(index[1]);
  const uint64_t count = cursor.encoded(index[2]);
  const auto* entries = reinterpret_cast<const Entry*>(cursor.at);
  const auto wanted = static_cast<int64_t>(pc - reinterpret_cast<uintptr_t>(index));
  const Entry* after = std::partition_point(entries, entries + count,
                                            [&](const Entry& entry) { return entry.function <= wanted; });
  if (after == entries) return {};
  const uint64_t offset = wanted - after[-1].function;

  cursor.at = index + after[-1].description;
  const auto length = cursor.fixed<uint32_t>();
  if (length == UINT32_MAX) return {};
  const uint8_t* body = cursor.at;
  const CommonEntry common(Cursor{body - cursor.fixed<uint32_t>()});
  cursor.encoded(common.address_encoding);
  if (offset >= cursor.encoded(common.address_encoding)) return {};
  if (common.is_signal_frame) return {.kind = FrameRule::kSignal};
  const uint64_t data_length = common.augmented ? cursor.unsigned_leb() : 0;
  cursor.at += data_length;

  return RuleMachine(common, offset).run(cursor, body + length);
}

}  // namespace allocswap::capture
