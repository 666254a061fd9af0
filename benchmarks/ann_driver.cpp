// Times the ANN library on all nearest neighbours, build included. Arguments: file of doubles, n, d, epsilon.
// Prints the seconds and the mean log distance.
#include <ANN/ANN.h>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>

int main(int, char** arguments) {
    const int count = std::atoi(arguments[2]), dimension = std::atoi(arguments[3]);
    const double epsilon = std::atof(arguments[4]);
    ANNpointArray points = annAllocPts(count, dimension);
    std::ifstream(arguments[1], std::ios::binary).read((char*)points[0], sizeof(double) * count * dimension);

    const auto start = std::chrono::steady_clock::now();
    ANNkd_tree tree(points, count, dimension);
    double total = 0;
    for (int row = 0; row < count; ++row) {
        ANNidx found[2];
        ANNdist squares[2];
        tree.annkSearch(points[row], 2, found, squares, epsilon);
        total += std::log(squares[found[0] == row]) / 2;
    }
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    std::printf("%g %.9g\n", seconds.count(), total / count);
}
