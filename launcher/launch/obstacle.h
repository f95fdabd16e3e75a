#pragma once

#include <string>

#include "profiler/recording/obstacle_kind.h"

namespace allocswap {

struct Obstacle : ObstacleKinds {
  Obstacle(Kind of_kind, std::string in_program = {}, std::string its_allocator = {},
           std::string its_symbol = {})
      : kind(of_kind),
        program(std::move(in_program)),
        allocator(std::move(its_allocator)),
        symbol(std::move(its_symbol)) {}

  Kind kind;
  std::string program, allocator, symbol;

  [[nodiscard]] bool is_partial() const { return kind == kGoWithC; }
};

}  // namespace allocswap
