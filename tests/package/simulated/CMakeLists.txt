cmake_minimum_required(VERSION 3.25)
project(mine LANGUAGES CXX)

find_package(interblock 0.2 REQUIRED COMPONENTS sim)

interblock_add_simulation(unchecked UNCHECKED main.cu)
