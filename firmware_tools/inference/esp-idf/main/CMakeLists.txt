idf_component_register(SRCS port.c model.c ../../serve.c INCLUDE_DIRS . ../..)
