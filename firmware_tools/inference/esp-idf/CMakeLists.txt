# Copy model.c and model.h into main/, then: idf.py flash. Not yet run on a board.
cmake_minimum_required(VERSION 3.16)
include($ENV{IDF_PATH}/tools/cmake/project.cmake)
project(edgeda_inference)
