def measure() -> int:
    text = ""
    for n in range(1, 500001):
        text += "счёт " + str(n) + ";"
    total = 0
    for part in text.split(";"):
        total = total + part.replace("счёт", "акт").upper().find("7") + 1
    for n in range(1, 1000001):
        if text[n - 1 : n] == "ё":
            total = total + 1
    return total


print(measure())
