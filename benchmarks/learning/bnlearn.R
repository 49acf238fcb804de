# Usage: Rscript bnlearn.R table.csv output-folder learner...
# Writes each learner's arcs to <learner>.csv, and its seconds to <learner>.txt.
suppressMessages(library(bnlearn))
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1], stringsAsFactors = TRUE, check.names = FALSE)
table[] <- lapply(table, function(column) if (is.factor(column)) column else as.numeric(column))
learners <- list(
  "hc" = function(data) hc(data),
  "tabu" = function(data) tabu(data),
  "tabu-bdeu" = function(data) tabu(data, score = "bde"),
  "mmhc" = function(data) mmhc(data),
  "pc.stable" = function(data) pc.stable(data),
  "boot.strength" = function(data) boot.strength(data, R = 100, algorithm = "hc")
)
set.seed(0)
for (name in arguments[-(1:2)]) {
  invisible(suppressWarnings(learners[[name]](learning.test[1:200, ])))
  seconds <- system.time(found <- suppressWarnings(learners[[name]](table)))[["elapsed"]]
  edges <- if (is.data.frame(found)) found[0, 1:2] else arcs(found)
  write.csv(edges, file.path(arguments[2], paste0(name, ".csv")), row.names = FALSE)
  writeLines(format(seconds), file.path(arguments[2], paste0(name, ".txt")))
}
