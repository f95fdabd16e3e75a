// The second stage: fresh rounds against stock, for the rows that could change the answer. When none
// could, the time goes to the rest of the table.
#pragma once

#include "launcher/measure/screen.h"

namespace allocswap {

class Duel {
 public:
  // `rows` are those of the table, in the order in which to try any that the screen did not.
  Duel(Comparison& comparison, Rounds& rounds, Screen& screen, Rows rows);

  // Until every row is settled, or the budget is spent.
  void run();

 private:
  [[nodiscard]] double rounds_left(const Rows& rows) const;
  [[nodiscard]] bool is_open(const Row& row) const;
  [[nodiscard]] double chance_of_proof(const Row& row, const Rows& rows) const;
  [[nodiscard]] Row* pick_favourite() const;
  [[nodiscard]] Row* pick_runner_up(Row& favourite) const;
  Rows pick_rows();
  void enter(Row& row);
  void retire_finished();
  void play_rounds();
  void take_back_failed_duels(bool was_cut_short);

  Comparison& comparison_;
  Rounds& rounds_;
  Screen& screen_;
  Rows open_;
  int duels_ = 0;
};

// For --runs: that many rounds of every row.
void play_fixed_rounds(Comparison& comparison, Rounds& rounds, const Rows& rows);

}  // namespace allocswap
