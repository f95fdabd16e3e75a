// Smooths a triangle mesh on TBB's threads, with many short vectors and sets.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <set>
#include <vector>

#include <tbb/parallel_for.h>

namespace {

constexpr int kSide = 200;
constexpr int kVertices = kSide * kSide;
using Triangle = std::array<int, 3>;

[[gnu::noinline]] std::vector<Triangle> triangles_around(int vertex) {
  static constexpr std::array kRing{1, kSide + 1, kSide, -1, -kSide - 1, -kSide, 1};
  std::vector<Triangle> triangles;
  for (size_t corner = 0; corner + 1 < kRing.size(); ++corner) {
    // NOLINTNEXTLINE(performance-inefficient-vector-operation): the regrowth is the workload.
    triangles.push_back({vertex, (vertex + kRing[corner] + kVertices) % kVertices,
                         (vertex + kRing[corner + 1] + kVertices) % kVertices});
  }
  return triangles;
}

[[gnu::noinline]] std::set<int> neighbours_of(int vertex) {
  std::set<int> neighbours;
  for (const Triangle& triangle : triangles_around(vertex))
    neighbours.insert(triangle.begin(), triangle.end());
  return neighbours;
}

[[gnu::noinline]] std::vector<double> heights_near(int vertex, const std::vector<std::vector<double>>& mesh) {
  std::vector<double> heights;
  for (const int neighbour : neighbours_of(vertex)) heights.push_back(mesh[neighbour][0]);
  std::sort(heights.begin(), heights.end());
  heights[0] = std::accumulate(heights.begin(), heights.end(), 0.0) / static_cast<double>(heights.size());
  return heights;
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::vector<double>> mesh;
  mesh.reserve(kVertices);
  for (int vertex = 0; vertex < kVertices; ++vertex)
    mesh.push_back({static_cast<double>(vertex * 7919 % 1000)});
  for (long step = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 50; step > 0; --step) {
    std::vector<std::vector<double>> next(kVertices);
    tbb::parallel_for(0, kVertices, [&](int vertex) { next[vertex] = heights_near(vertex, mesh); });
    mesh.swap(next);
  }
  std::printf("%.6f\n", mesh[kVertices / 2][0]);
}
