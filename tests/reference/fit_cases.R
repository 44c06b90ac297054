# Fits each case of a JSON list with R's rpart.  Rscript fit_cases.R CASES.json ANSWERS.json
suppressMessages({library(rpart); library(survival); library(jsonlite)})
paths <- commandArgs(TRUE)
answer <- function(case) {
  data <- as.data.frame(case$columns)
  for (name in names(case$levels)) {
    data[[name]] <- factor(data[[name]], case$levels[[name]], ordered = name %in% case$ordered)
  }
  arguments <- list(as.formula(case$formula), data = data, method = case$method, cost = case$cost,
                    control = do.call(rpart.control, c(case$control, list(xval = data$fold))))
  if (length(case$parms)) arguments$parms <- case$parms
  if (case$weighted) arguments$weights <- data$weight
  fit <- do.call(rpart, arguments)
  nodes <- as.integer(rownames(fit$frame))
  columns <- c("var", "n", "wt", "dev", "yval", "complexity", "ncompete", "nsurrogate")
  table <- as.data.frame(fit$cptable)
  result <- list(frame = c(list(node = nodes), fit$frame[columns]), where = nodes[fit$where],
                 cptable = as.list(table[1:3]), xval = as.list(table[4:5]))
  if (length(nodes) > 1) {
    splits <- as.data.frame(unname(fit$splits))
    names(splits) <- colnames(fit$splits)
    spell <- function(row, count) {
      if (count < 2) "" else paste(c("L", "-", "R")[fit$csplit[row, 1:count]], collapse = "")
    }
    splits$levels <- mapply(spell, splits$index, splits$ncat)
    splits$index[splits$ncat > 1] <- NA
    result$splits <- c(list(var = rownames(fit$splits)), splits)
    result$importance <- as.list(fit$variable.importance)
  }
  for (j in seq_along(data)) data[[j]][(seq_len(nrow(data)) + 2 * j - 3) %% 7 < 2] <- NA
  fit$frame$yval <- nodes
  c(result, list(predict = unname(predict(fit, data, type = "vector"))))
}
cases <- read_json(paths[1], simplifyVector = TRUE, simplifyDataFrame = FALSE)
write_json(lapply(cases, answer), paths[2], digits = I(15), na = "null")
