// The library's version, for code that must build with more than one.
#pragma once

#define INTERBLOCK_VERSION_MAJOR 0
#define INTERBLOCK_VERSION_MINOR 2
#define INTERBLOCK_VERSION_PATCH 0

/// The three numbers as one that can be compared: 1.2.3 is 10203.
#define INTERBLOCK_VERSION \
  (INTERBLOCK_VERSION_MAJOR * 10000 + INTERBLOCK_VERSION_MINOR * 100 + INTERBLOCK_VERSION_PATCH)
