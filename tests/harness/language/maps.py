def measure() -> int:
    stock: dict[str, int] = {}
    for n in range(1, 1500001):
        key = "товар" + str(n * 7919 % 50000)
        left = stock.get(key)
        stock[key] = n if left is None else left + n
    numbers: dict[int, int] = {}
    for n in range(1, 500001):
        numbers[n] = n
    total = 0
    for value in stock.values():
        total = total + numbers[value % 500000 + 1]
    return total


print(measure())
