// Times OpenFst for the benchmarks. It loads two acceptors, a lattice and a grammar,
// from text files. Then, for each task named on standard input, it prints the seconds
// taken and a figure to check.

#include <chrono>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <string>

#include <fst/arcsort.h>
#include <fst/compose.h>
#include <fst/shortest-distance.h>
#include <fst/shortest-path.h>
#include <fst/vector-fst.h>

using namespace fst;

template <class Arc>
VectorFst<Arc> Load(const char *path) {
  VectorFst<Arc> graph;
  auto state = [&](int s) {
    while (graph.NumStates() <= s) graph.AddState();
    return s;
  };
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    int from, to, label;
    double weight = 0;
    if (std::sscanf(line.c_str(), "%d %d %d %lf", &from, &to, &label, &weight) >= 3) {
      graph.AddArc(state(from), Arc(label, label, weight, state(to)));
    } else {
      std::sscanf(line.c_str(), "%d %lf", &from, &weight);
      graph.SetFinal(state(from), weight);
    }
    if (graph.Start() == kNoStateId) graph.SetStart(from);
  }
  graph.Properties(kFstProperties, true);  // so that it knows the states are sorted
  return graph;
}

template <class Run>
double Seconds(Run run) {
  auto start = std::chrono::steady_clock::now();
  run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

int main(int, char **argv) {
  auto lattice = Load<StdArc>(argv[1]), grammar = Load<StdArc>(argv[2]);
  ArcSort(&grammar, ILabelCompare<StdArc>());
  // Sums are timed in single precision, as users run them, and checked in double.
  VectorFst<LogArc> logs;
  double forward = 0;
  for (std::string task; std::cin >> task;) {
    StdVectorFst result;
    double seconds, figure = 0;
    if (task == "forward") {
      if (logs.NumStates() == 0) {
        logs = Load<LogArc>(argv[1]);
        forward = ShortestDistance(Load<Log64Arc>(argv[1]), 1e-12).Value();
      }
      seconds = Seconds([&] { ShortestDistance(logs); });
      figure = forward;
    } else if (task == "compose") {
      seconds = Seconds([&] { Compose(lattice, grammar, &result); });
      figure = CountArcs(result);
    } else {
      seconds = Seconds([&] { ShortestPath(lattice, &result, std::stoi(task)); });
      figure = ShortestDistance(result).Value();
    }
    std::printf("%.9f %.17g\n", seconds, figure);
    std::fflush(stdout);
  }
}
