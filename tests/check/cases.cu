// See cases.cuh.
#include "async_cases.cuh"
#include "language_cases.cuh"
#include "ordering_cases.cuh"
#include "progress_cases.cuh"

int main(int argc, char** argv) { return argc > 1 && cases().at(argv[1])(argc > 2) ? 0 : 3; }
