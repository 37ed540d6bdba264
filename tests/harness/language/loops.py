def measure() -> int:
    total = 0
    for row in range(1, 3001):
        for column in range(1, 3001):
            if column % 3 != 0:
                total = total + row * column
    return total


print(measure())
