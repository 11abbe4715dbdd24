int answer(void);
int main(void) { return answer() > 0 ? 0 : 1; }
