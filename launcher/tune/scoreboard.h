// What the rounds of a search have shown. The field changes from round to round, so two rows are
// compared only on the rounds that they shared.
#pragma once

#include <cmath>
#include <map>

#include "launcher/compare/comparison.h"

namespace allocswap {

// How far one row is ahead of another, as a logarithm. Rows are picked for their luck too, so this is
// never reported as a result.
struct Gap {
  double gain = 0;
  double error = INFINITY;
  size_t rounds = 0;

  [[nodiscard]] double at_best() const { return gain + 2 * error; }
  [[nodiscard]] double at_worst() const { return gain - 2 * error; }
};

class Scoreboard {
 public:
  explicit Scoreboard(const Comparison& comparison) : comparison_(comparison) {}

  // Takes in the round that `rows` have just played against `reference`.
  void record(const Row& reference, const std::vector<Row*>& rows);

  [[nodiscard]] size_t rounds_of(const Row& row) const;
  // These need rows that have played.
  [[nodiscard]] Gap speed_gap(const Row& row, const Row& other) const;
  [[nodiscard]] Gap memory_gap(const Row& row, const Row& other) const;
  [[nodiscard]] double peak_bytes(const Row& row) const { return records_.at(&row).peak_bytes; }
  // By way of the references that it met, if it never met stock.
  [[nodiscard]] double speed_over_stock(const Row& row) const { return records_.at(&row).speed_over_stock; }

 private:
  struct Record {
    std::map<size_t, double> scores;  // By round: the gain over that round's reference.
    std::vector<double> held_bytes;
    double peak_bytes = 0;
    double paging_share = 0;
    double speed_over_stock = 0;
  };

  void note(const Row& row, double score);
  [[nodiscard]] double expected_noise(const Row& row, const Row& other) const;

  const Comparison& comparison_;
  std::map<const Row*, Record> records_;
  size_t round_ = 0;
};

}  // namespace allocswap
